import { expect, onTestFinished, test } from "vitest";
import { createRuntime, definePreflight, memoryStore } from "../../src/index.ts";
import { failing, planOf, start } from "../recovery/support.ts";

function setup(worker, { confirms = false, probe = () => ({ ok: true, evidence: { left: 3 } }), assumes, store } = {}) {
  const calls = [];
  const note =
    (phase) =>
    (_, { idempotencyKey }) =>
      void calls.push([phase, idempotencyKey]);
  const stock = definePreflight({
    name: "stock",
    assumes,
    try: (args, call) => note("try")(args, call) ?? probe(),
    confirm: confirms ? note("confirm") : undefined,
    cancel: note("cancel"),
  });
  const workers = { buy: (ctx) => worker(ctx, stock), other: () => "other" };
  const runtime = createRuntime({ store, effects: [stock], workers, onError: () => {} });
  onTestFinished(() => runtime.close());
  return { runtime, calls, phases: () => calls.map(([phase]) => phase) };
}
const buy = (ctx, stock) => ctx.preflight(stock, { sku: "a" });
const plan = { version: 1, facts: { sku: { value: "a" } }, tasks: [{ id: "buy", dependsOn: ["sku"], maxRetries: 1 }] };

test("a read-only probe needs only a try, and its evidence joins the artifact", async () => {
  const probe = definePreflight({ name: "ping", try: () => ({ ok: true, evidence: "pong" }) });
  const { runtime } = setup((ctx) => ctx.preflight(probe, null));
  const run = await runtime.start(plan);
  expect(await run.settled()).toMatchObject({ status: "completed", outputs: { buy: "pong" }, effects: [] });
  expect((await run.explain("buy")).artifact.evidence).toEqual(['preflight ping: "pong"']);
});

test("what a try left is cleaned up when the work is done", async () => {
  const { runtime, calls } = setup(buy);
  expect((await (await runtime.start(plan)).settled()).status).toBe("completed");
  expect(calls).toEqual([
    ["try", calls[0][1]],
    ["cancel", calls[0][1]],
  ]);
});

test("a confirmed reservation is not cancelled", async () => {
  const { runtime, calls } = setup(buy, { confirms: true });
  expect((await (await runtime.start(plan)).settled()).status).toBe("completed");
  expect(calls).toEqual([
    ["try", calls[0][1]],
    ["confirm", calls[0][1]],
  ]);
});

test("a failed try is cancelled, the costly work never starts, and an alternative takes over", async () => {
  const costly = async (ctx, stock) => (await buy(ctx, stock)) && "costly";
  const { runtime, phases } = setup(costly, { confirms: true, probe: () => ({ ok: false, reason: "sold out" }) });
  const run = await runtime.start({ version: 1, tasks: [{ id: "buy", alternatives: ["other"] }] });
  expect((await run.settled()).outputs).toEqual({ buy: "other" });
  expect(phases()).toEqual(["try", "cancel"]);
});

test("a failed try marks the assumption that it tested", async () => {
  const { runtime, phases } = setup(buy, { assumes: "sku", probe: () => ({ ok: false, reason: "no such item" }) });
  const { questions } = await (await runtime.start(plan)).settled();
  expect(questions).toMatchObject([{ task: "sku", prompt: expect.stringContaining("no such item") }]);
  expect(phases()).toEqual(["try", "cancel"]);
});

test("cancelling the run cleans up without being asked to compensate", async () => {
  const { runtime, phases } = setup(async (ctx, stock) => (await buy(ctx, stock)) && ctx.ask("ok", { prompt: "Buy?" }));
  const run = await runtime.start(plan);
  await run.settled();
  await run.cancel();
  expect((await run.settled()).status).toBe("cancelled");
  expect(phases()).toEqual(["try", "cancel"]);
});

test("a try whose receipt was never stored is cancelled before it is tried again", async () => {
  const inner = memoryStore();
  let isDown = false;
  const store = { ...inner, commit: (...args) => (isDown ? Promise.reject(new Error("down")) : inner.commit(...args)) };
  const probe = () => {
    isDown = true;
    return { ok: true, evidence: 1 };
  };
  const first = setup(buy, { store, probe });
  await expect(first.runtime.start(plan, { id: "r" }).then((run) => run.settled())).rejects.toThrow("down");
  await first.runtime.close();

  const second = setup(buy, { store: inner });
  expect((await (await second.runtime.restore("r")).settled()).status).toBe("completed");
  expect(second.phases()).toEqual(["cancel", "try", "cancel"]);
  expect(second.calls[0][1]).toBe(first.calls[0][1]);
});

function holding(phases) {
  const calls = [];
  const noted = Object.fromEntries(phases.map((phase) => [phase, () => void calls.push(phase)]));
  const probe = () => calls.push("try") && { ok: true, evidence: 1 };
  const stock = definePreflight({ name: "stock", try: probe, ...noted });
  return { calls, worker: { effects: [stock], run: (ctx) => buy(ctx, stock) } };
}

test("a task that repairs its evidence may try again", async () => {
  const { calls, worker } = holding(["cancel"]);
  const faults = [{ task: "buy", when: "after", fail: "unproven" }];
  const t = await start(planOf([{ id: "buy" }]), { workers: { buy: worker }, faults });
  expect((await t.settled()).status).toBe("completed");
  expect(calls).toEqual(["try", "cancel", "try", "cancel"]);
});

test("a planner that is allowed a preflight is allowed to confirm it", async () => {
  const { calls, worker } = holding(["confirm", "cancel"]);
  const t = await start(planOf([{ id: "buy" }]), {
    workers: { buy: failing("unavailable"), other: worker },
    allow: { effects: ["stock"] },
    replan: () => ({ baseVersion: 1, reason: "", evidence: [], update: [{ id: "buy", assignee: "other" }] }),
  });
  expect((await t.settled()).status).toBe("completed");
  expect(calls).toEqual(["try", "confirm"]);
});

test.each([
  [{ effect: "stock" }, ["confirm", "cancel"], ["try", "cancel", "try", "confirm"]],
  [{ effect: "stock.confirm" }, ["confirm", "cancel"], ["try", "confirm", "confirm"]],
  [{ effect: "stock", call: "compensate" }, ["cancel"], ["try", "cancel", "cancel"]],
])("a crash just after %o leaves nothing behind", async (target, phases, expected) => {
  const { calls, worker } = holding(phases);
  const faults = [{ ...target, when: "after", crash: true }];
  const t = await start(planOf([{ id: "buy" }]), { workers: { buy: worker }, faults });
  expect((await t.settled()).status).toBe("completed");
  expect(calls).toEqual(expected);
});
