import { expect, test } from "vitest";
import { TaskFailure } from "../../src/index.ts";
import { aborted, database, gate, idle, manualClock, planOf, refusal, setup, task, wrap } from "../support/harness.ts";
import { loseReply, loseRequest, service } from "./service.ts";

const plan = planOf([task("a", ["x"], { retryDelayMs: 0 })], { x: 1 });

/** Starts a run whose one task writes `x`, and lets a minute pass. */
async function write({ effect }, { a = (ctx) => ctx.effect(effect, ctx.inputs.x), waitMs = 60_000, ...options } = {}) {
  const clock = manualClock();
  const harness = setup({ clock, effects: [effect], workers: { a }, ...options });
  const run = await harness.runtime.start(plan, { id: "run" });
  await clock.advance(waitMs);
  return { ...harness, run, clock };
}

test("a task that writes, throws and is retried writes once", async () => {
  const outside = service();
  async function a(ctx) {
    const receipt = await ctx.effect(outside.effect, 1);
    if (ctx.attempt < 3) throw new Error(`tool call ${ctx.attempt} went wrong`);
    return receipt;
  }
  const { run } = await write(outside, { a });
  const { outputs, effects, tasks } = await run.settled();
  expect([outputs.a, tasks.a.attempts, outside.calls]).toEqual([1, 3, ["write 1"]]);
  expect(effects).toEqual([{ id: "a:write", task: "a", name: "write", status: "done", receipt: 1 }]);
});

test("writes are told apart by task and key, and by run even under one id", async () => {
  const outside = service({ key: String });
  const each = (ctx) =>
    Promise.all([
      ctx.effect(outside.effect, 1),
      ctx.effect(outside.effect, 1),
      ctx.effect(outside.effect, 2),
      ctx.effect(outside.effect, 2, { key: "again" }),
    ]);
  for (const _ of [1, 2])
    await setup({ effects: [outside.effect], workers: { default: each } }).finish(planOf([task("a"), task("b")]));
  expect([outside.live().length, new Set(outside.keys).size]).toEqual([12, 12]);
});

test.each([
  [
    "one identity with two sets of arguments",
    (ctx, e) => ctx.effect(e, 1).then(() => ctx.effect(e, 2)),
    /own key/,
    [1],
  ],
  ["an effect inside a step", (ctx, e) => ctx.step("s", () => ctx.effect(e, 1)), /inside a step/, []],
  [
    "an effect after an await inside a step",
    (ctx, e) => ctx.step("s", () => idle().then(() => ctx.effect(e, 1))),
    /inside a step/,
    [],
  ],
  ["an effect that is not registered", (ctx, e) => ctx.effect({ ...e, name: "other" }, 1), /not registered/, []],
  ["arguments that are not JSON", (ctx, e) => ctx.effect(e, new Date()), /Date/, []],
])("%s fails the task", async (_, misuse, message, live) => {
  const outside = service();
  const { run } = await write(outside, { a: (ctx) => misuse(ctx, outside.effect) });
  const { tasks } = await run.settled();
  expect([tasks.a.status, tasks.a.error.message, outside.live()]).toEqual([
    "failed",
    expect.stringMatching(message),
    live,
  ]);
});

test("the intent and its key are in a strong commit before the call", async () => {
  const [store, outside, commits] = [database()(), service(), []];
  const commit = (lease, batch) => store.commit(lease, batch).finally(() => commits.push(batch));
  let before = [];
  outside.faults.execute.push((real) => {
    before = commits.filter((batch) => batch.strong).flatMap((batch) => batch.entries.map((entry) => entry.data));
    return real();
  });
  await write(outside, { store: wrap(store, { commit }) });
  expect(before.join()).toContain(outside.keys[0]);
});

test("an attempt that is no longer current starts no write, step or question", async () => {
  const [outside, late, outcomes] = [service(), gate(), []];
  async function a(ctx) {
    if (ctx.attempt > 1) return ctx.effect(outside.effect, ctx.inputs.x);
    await late;
    outcomes.push(
      ...(await Promise.allSettled([
        ctx.effect(outside.effect, 1),
        ctx.step("s", () => 1),
        ctx.ask("q", { prompt: "?" }),
      ])),
    );
    await ctx.spend(5);
  }
  const { run } = await write(outside, { a });
  await run.correct("x", 2);
  late.open();
  expect(await run.settled()).toMatchObject({ status: "completed", questions: [], spent: { cost: 5 } });
  expect([outcomes.map((each) => each.status), outside.calls]).toEqual([
    ["rejected", "rejected", "rejected"],
    ["write 2"],
  ]);
});

test("a lost reply is reconciled, not resent", async () => {
  const outside = service();
  outside.faults.execute.push(loseReply);
  const { run } = await write(outside);
  expect([(await run.settled()).outputs, outside.calls]).toEqual([{ a: 1 }, ["write 1", "find 1"]]);
});

test("a call that times out is aborted and reconciled", async () => {
  const outside = service({ timeoutMs: 1000 });
  outside.faults.execute.push((real, call) => real() && aborted(call));
  const { run } = await write(outside);
  expect([(await run.settled()).outputs, outside.calls]).toEqual([{ a: 1 }, ["write 1", "find 1"]]);
});

test.each([
  ["is sent again if it never lands", false, ["write 1", "write 1"]],
  ["is found if it lands late", true, ["write 1"]],
])("a write that is absent before settleMs %s", async (_, lands, sent) => {
  const outside = service({ settleMs: 5000 });
  let land = null;
  outside.faults.execute.push((real) => {
    land = real;
    loseRequest();
  });
  const { run, clock } = await write(outside, { waitMs: 4999 });
  const sends = () => outside.calls.filter((call) => call.startsWith("write"));
  expect(sends()).toEqual(["write 1"]);
  if (lands) land();
  await clock.advance(60_000);
  expect([(await run.settled()).status, sends(), outside.live()]).toEqual(["completed", sent, [1]]);
});

test("absent does not count while the call may still be running, and its late receipt settles it", async () => {
  const [outside, slow] = [service({ timeoutMs: 1000 }), gate()];
  outside.faults.execute.push((real) => slow.then(real));
  const { run, clock } = await write(outside);
  expect(await run.settled()).toMatchObject({ status: "waiting", effects: [{ status: "needsPerson" }] });
  slow.open();
  await clock.advance(1000);
  expect([(await run.settled()).outputs, outside.live()]).toEqual([{ a: 1 }, [1]]);
});

test("an idempotent write is resent under the same key", async () => {
  const outside = service({ reconcile: undefined, idempotent: true });
  outside.faults.execute.push(loseRequest);
  const { run } = await write(outside);
  expect([(await run.settled()).status, outside.keys]).toEqual(["completed", [outside.keys[0], outside.keys[0]]]);
});

test("a write is not resent once its window of idempotency has closed", async () => {
  const outside = service({ reconcile: undefined, idempotent: { windowMs: 1000 }, timeoutMs: 2000 });
  outside.faults.execute.push((_, call) => aborted(call));
  const { run } = await write(outside);
  expect([(await run.settled()).status, outside.calls]).toEqual(["waiting", ["write 1"]]);
});

test.each([
  ["cannot be reconciled", undefined],
  ["is reconciled as unknown", () => ({ outcome: "unknown" })],
  ["has a reconcile that throws", loseRequest],
  ["has a reconcile that gives nonsense", () => undefined],
])("an unknown write that %s waits for a person", async (_, reconcile) => {
  const outside = service({ reconcile });
  outside.faults.execute.push(loseReply);
  const { run } = await write(outside);
  expect(await run.settled()).toMatchObject({
    status: "waiting",
    tasks: { a: { status: "waiting" } },
    effects: [{ status: "needsPerson", reason: expect.stringContaining("connection reset") }],
  });
  await expect(run.resolveEffect("a:write", { outcome: "keep" })).rejects.toEqual(refusal("invalid_argument"));
  await expect(run.resolveEffect("a:wirte", { outcome: "done" })).rejects.toEqual(
    refusal("unknown_effect", /"a:write"/),
  );
  await run.resolveEffect("a:write", { outcome: "done", receipt: "seen" });
  expect([(await run.settled()).outputs, outside.calls]).toEqual([{ a: "seen" }, ["write 1"]]);
  await expect(run.resolveEffect("a:write", { outcome: "absent" })).rejects.toEqual(refusal("conflict"));
});

test("a write that a person finds absent is sent again", async () => {
  const outside = service({ reconcile: undefined });
  outside.faults.execute.push(loseRequest);
  const { run } = await write(outside);
  await run.resolveEffect("a:write", { outcome: "absent" });
  expect([(await run.settled()).status, outside.live()]).toEqual(["completed", [1]]);
});

test("a write in doubt is reconciled with its own arguments before the corrected one is sent", async () => {
  const [outside, reply] = [service(), gate()];
  outside.faults.execute.push((real) => real() && reply.then(loseRequest));
  const { run, clock } = await write(outside, { waitMs: 0 });
  await run.correct("x", 2);
  await clock.advance(5000);
  reply.open();
  await clock.advance(60_000);
  expect([(await run.settled()).status, outside.calls]).toEqual([
    "completed",
    ["write 1", "find 1", "undo 1", "write 2"],
  ]);
});

test("a refused write is neither reconciled nor retried", async () => {
  const outside = service();
  outside.faults.execute.push(() => Promise.reject(new TaskFailure("refused", "no funds")));
  const { run } = await write(outside);
  expect(await run.settled()).toMatchObject({
    status: "failed",
    tasks: { a: { error: { kind: "refused" } } },
    effects: [{ status: "absent" }],
  });
  expect(outside.calls).toEqual(["write 1"]);
});

test("a precondition is checked at the moment of each write, and not for a receipt", async () => {
  let isOpen = true;
  const outside = service({ precondition: () => isOpen || "the account is closed" });
  const { run } = await write(outside);
  isOpen = false;
  await run.invalidate("a");
  expect((await run.settled()).status).toBe("completed");
  await run.correct("x", 2);
  expect((await run.settled()).tasks.a.error).toEqual({
    kind: "refused",
    message: expect.stringContaining("the account is closed"),
  });
  expect(outside.calls).not.toContain("write 2");
});

test("a run does not complete while a write that nobody awaited is in flight", async () => {
  const [outside, slow] = [service(), gate()];
  outside.faults.execute.push((real) => slow.then(real));
  async function a(ctx) {
    ctx.effect(outside.effect, 1).catch(() => {});
    await idle();
  }
  const { run } = await write(outside, { a, waitMs: 1000 });
  await idle();
  expect((await run.result()).status).toBe("running");
  slow.open();
  expect([(await run.settled()).status, outside.live()]).toEqual(["completed", [1]]);
});
