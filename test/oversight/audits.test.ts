import { expect, onTestFinished, test, vi } from "vitest";
import { builtInAudits, createRuntime, defineEffect, definePreflight, TaskFailure } from "../../src/index.ts";

async function start(plan, options) {
  const runtime = createRuntime(options);
  onTestFinished(() => runtime.close());
  return { runtime, run: await runtime.start({ version: 1, ...plan }) };
}
const finished = async (run) => (await run.export()).events.filter(({ type }) => type === "audit.finished");
function gate() {
  let open = null;
  return { passed: new Promise((resolve) => (open = resolve)), open };
}
const chain = [{ id: "a" }, { id: "b", dependsOn: ["a"] }];
const wrongOnce = (first, second) => (ctx) => (ctx.feedback.length === 0 ? first : second);
const flagsBad = ({ tasks }) =>
  tasks.filter(({ value }) => value === "bad").map(({ task }) => ({ node: task.id, problem: "It is bad." }));

test("a slow audit holds up no task, and its finding redoes the task and what rests on it", async () => {
  const { passed, open } = gate();
  const audits = [{ name: "slow", when: { tasks: ["a"] }, run: (request) => passed.then(() => flagsBad(request)) }];
  const { run } = await start(
    { tasks: chain },
    { audits, workers: { a: wrongOnce("bad", "good"), b: (ctx) => ctx.inputs.a } },
  );
  await vi.waitFor(
    async () => expect(await run.result()).toMatchObject({ status: "running", outputs: { b: "bad" } }),
    20_000,
  );
  open();
  expect(await run.settled()).toMatchObject({ status: "completed", outputs: { a: "good", b: "good" } });
});

test("a finding on a value that has since changed is checked again and never applied", async () => {
  const { passed, open } = gate();
  const audits = [{ name: "slow", when: { tasks: ["a"] }, run: (request) => passed.then(() => flagsBad(request)) }];
  const plan = { facts: { f: { value: "bad" } }, tasks: [{ id: "a", dependsOn: ["f"] }] };
  const { run } = await start(plan, { audits, workers: { a: (ctx) => ctx.inputs.f } });
  const shows = (a) => vi.waitFor(async () => expect((await run.result()).outputs).toEqual({ a }), 20_000);
  await shows("bad");
  await run.correct("f", "good");
  await shows("good");
  open();
  expect((await run.settled()).tasks.a.attempts).toBe(2);
  expect((await finished(run)).map(({ stale, findings }) => [stale, findings.length])).toEqual([
    [true, 1],
    [false, 0],
  ]);
});

test("two audits that find one problem make one repair", async () => {
  const audits = ["x", "y"].map((name) => ({ name, when: "always", run: flagsBad }));
  const { run } = await start({ tasks: [{ id: "a" }] }, { audits, workers: { a: wrongOnce("bad", "good") } });
  expect(await run.settled()).toMatchObject({ status: "completed", tasks: { a: { attempts: 2 } } });
});

test("audits run at the end of a stage and after a change of plan", async () => {
  const seen = [];
  const run_ = ({ trigger, tasks }) => seen.push([trigger.on, tasks.map(({ task }) => task.id)]) && [];
  const audits = [{ name: "costly", when: { stages: ["s"], replans: true }, run: run_ }];
  const { run } = await start(
    { tasks: chain.map((task) => ({ ...task, stage: "s" })) },
    { audits, workers: { default: () => 1 } },
  );
  await run.settled();
  await run.patch({ baseVersion: 1, reason: "more", evidence: [], add: [{ id: "c" }] });
  await run.settled();
  expect(seen.slice(0, 2)).toEqual([
    ["stage", ["a", "b"]],
    ["replan", ["a", "b"]],
  ]);
});

test("an audit that throws is recorded and repairs nothing, and one that never relents is bounded by the budget", async () => {
  const broken = { name: "broken", when: "always", run: () => Promise.reject(new Error("no model")) };
  const one = await start({ tasks: [{ id: "a" }] }, { audits: [broken], workers: { a: () => "bad" } });
  expect((await one.run.settled()).status).toBe("completed");
  expect(await finished(one.run)).toMatchObject([{ error: "no model" }]);

  const two = await start(
    { tasks: [{ id: "a" }] },
    { audits: [{ ...broken, run: flagsBad }], workers: { a: () => "bad" } },
  );
  expect(await two.run.settled()).toMatchObject({ status: "failed", tasks: { a: { attempts: 3 } } });
});

test.each([
  ["a changed goal", { goal: "Sell shoes" }, { goal: "Buy a coat" }],
  [
    "a weakened constraint",
    { constraints: { api: "Change the API little" } },
    { constraints: { api: "Never change the API" } },
  ],
  ["a failure reported as success", { success: false, error: "disk full" }, { success: true }],
])("the built-in audits catch %s", async (_, wrong, right) => {
  const plan = { goal: "Buy a coat", constraints: { api: "Never change the API" }, tasks: [{ id: "a" }] };
  const { run } = await start(plan, { audits: builtInAudits(), workers: { a: wrongOnce(wrong, right) } });
  expect(await run.settled()).toMatchObject({
    status: "completed",
    outputs: { a: right },
    tasks: { a: { attempts: 2 } },
  });
});

test("the built-in audits catch a success whose write was refused", async () => {
  const send = defineEffect({ name: "send", execute: () => Promise.reject(new TaskFailure("refused", "no")) });
  const a = (ctx) => ctx.effect(send, 1).catch(() => ({ ok: true }));
  const { run } = await start(
    { tasks: [{ id: "a", maxRetries: 0 }] },
    { audits: builtInAudits(), effects: [send], workers: { a } },
  );
  expect((await run.settled()).tasks.a.error.message).toContain("none of its writes");
});

test("the built-in audits redo work that was made for an earlier goal", async () => {
  const plan = { version: 1, goal: "coat", tasks: [{ id: "a" }] };
  const { runtime, run } = await start(plan, { audits: builtInAudits(), workers: { a: (ctx) => ctx.run.goal } });
  await run.settled();
  await runtime.restore(run.id, { plan: { ...plan, goal: "hat" } });
  expect((await run.settled()).outputs).toEqual({ a: "hat" });
});

test("the built-in audits refresh evidence that had expired further upstream", async () => {
  let now = 0;
  const clock = { now: () => now, setTimeout: () => 0, clearTimeout: () => {} };
  const pause = (ctx) => {
    if (ctx.attempt === 1) now += 500;
    return ctx.inputs.summary;
  };
  const workers = { quote: (ctx) => ctx.attempt, summary: (ctx) => ctx.inputs.quote, promise: pause };
  const tasks = [
    { id: "quote", ttlMs: 100 },
    { id: "summary", dependsOn: ["quote"] },
    { id: "promise", dependsOn: ["summary"] },
  ];
  const { run } = await start({ tasks }, { clock, audits: builtInAudits(), workers });
  expect((await run.settled()).outputs).toEqual({ quote: 2, summary: 2, promise: 2 });
});

test("a finding that went stale is checked again even if its task is spared a second run", async () => {
  const [audit, source] = [gate(), gate()];
  const slow = (request) => audit.passed.then(() => flagsBad(request));
  const { run } = await start(
    { facts: { f: { value: 1 } }, tasks: [{ id: "a", dependsOn: ["f"] }, chain[1]] },
    {
      audits: [{ name: "slow", when: { tasks: ["b"] }, run: slow }],
      workers: { a: (ctx) => (ctx.attempt === 1 ? 1 : source.passed.then(() => 1)), b: wrongOnce("bad", "good") },
    },
  );
  await vi.waitFor(async () => expect((await run.result()).outputs.b).toBe("bad"), 20_000);
  await run.correct("f", 2);
  audit.open();
  await vi.waitFor(async () => expect(await finished(run)).toMatchObject([{ stale: true }]), 20_000);
  source.open();
  expect((await run.settled()).outputs.b).toBe("good");
});

test("a finding that names no node of the run is journalled as an error", async () => {
  const audits = [{ name: "typo", when: "always", run: () => [{ node: "A", problem: "It is bad." }] }];
  const { run } = await start({ tasks: [{ id: "a" }] }, { audits, workers: { a: () => 1 } });
  await run.settled();
  expect(await finished(run)).toMatchObject([{ error: expect.stringContaining('"A"') }]);
});

test("a person's new goal renews the attempts that redoing the work takes", async () => {
  const plan = { version: 1, goal: "coat", tasks: [{ id: "a", maxRetries: 0 }] };
  const { runtime, run } = await start(plan, { audits: builtInAudits(), workers: { a: (ctx) => ctx.run.goal } });
  await run.settled();
  await runtime.restore(run.id, { plan: { ...plan, goal: "hat" } });
  expect((await run.settled()).outputs).toEqual({ a: "hat" });
});

test("a preflight does not pass for a write that was made", async () => {
  const send = defineEffect({ name: "send", execute: () => Promise.reject(new TaskFailure("refused", "no")) });
  const stock = definePreflight({ name: "stock", try: () => ({ ok: true, evidence: 1 }), confirm() {}, cancel() {} });
  const a = (ctx) => ctx.preflight(stock, 1).then(() => ctx.effect(send, 1).catch(() => ({ ok: true })));
  const { run } = await start(
    { tasks: [{ id: "a", maxRetries: 0 }] },
    { audits: builtInAudits(), effects: [send, stock], workers: { a } },
  );
  expect((await run.settled()).tasks.a.error.message).toContain("none of its writes");
});
