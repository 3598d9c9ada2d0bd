import { expect, test } from "vitest";
import { TaskFailure } from "../../src/index.ts";
import {
  aborted,
  gate,
  idle,
  manualClock,
  planOf,
  reaches,
  refusal,
  setup,
  statuses,
  task,
} from "../support/harness.ts";

const refuse = () => {
  throw new TaskFailure("refused", "no");
};

test("a fast chain never waits for a slow task beside it", async () => {
  const slow = gate();
  const { runtime } = setup({ workers: { slow: () => slow } });
  const run = await runtime.start(planOf([task("slow"), task("a"), task("b", ["a"]), task("c", ["b"])]));
  await reaches(run, "c", "verified");
  expect(await run.result()).toMatchObject({ status: "running", tasks: { slow: { status: "running" } } });
  slow.open(1);
  expect((await run.settled()).outputs).toEqual({ slow: 1, a: "a()", b: "b(a())", c: "c(b(a()))" });
});

test("every descendant of a failed task is blocked, and names its dependency", async () => {
  const { finish } = setup({ workers: { a: refuse } });
  const { result, first } = await finish(planOf([task("a"), task("b", ["a"]), task("c", ["b", "d"]), task("d")]));
  expect(statuses(result)).toEqual({ a: "failed", b: "blocked", c: "blocked", d: "verified" });
  expect(result).toMatchObject({ status: "partial", outputs: { d: "d()" } });
  expect(result.tasks.c.error.message).toContain('"b"');
  expect(first).toEqual(["a", "d"]);
});

test("every descendant of a skipped task is skipped, and the run completes", async () => {
  const { finish } = setup({ workers: { a: (ctx) => ctx.skip("not today") } });
  const { result, first } = await finish(planOf([task("a"), task("b", ["a"]), task("c", ["b", "d"]), task("d")]));
  expect(statuses(result)).toEqual({ a: "skipped", b: "skipped", c: "skipped", d: "verified" });
  expect([result.status, first]).toEqual(["completed", ["a", "d"]]);
});

test("a run with no verified task has failed, whatever facts it has", async () => {
  const { result } = await setup({ workers: { a: refuse } }).finish(planOf([task("a", ["x"])], { x: 1 }));
  expect([result.status, result.outputs]).toEqual(["failed", {}]);
});

test('needs: "ended" runs after failures, is told of them, and runs again when one is mended', async () => {
  const { finish, ran } = setup({
    workers: {
      bad: refuse,
      idle: (ctx) => ctx.skip("nothing to do"),
      report: ({ inputs, failures }) => [Object.keys(inputs), Object.keys(failures)],
    },
  });
  const report = task("report", ["good", "bad", "idle"], { needs: "ended" });
  const { run, result } = await finish(planOf([task("good"), task("bad"), task("idle"), report]));
  expect([result.status, result.outputs.report]).toEqual(["partial", [["good"], ["bad", "idle"]]]);
  await run.correct("bad", 1);
  expect((await run.settled()).outputs.report).toEqual([["good", "bad"], ["idle"]]);
  expect(ran()).toEqual(["report"]);
});

test("ready tasks start by priority, then in the plan's order", async () => {
  const { runtime, log } = setup({ concurrency: 1 });
  const priorities = { a: "low", b: undefined, c: "high", d: "critical", e: "normal", f: "high" };
  const tasks = Object.entries(priorities).map(([id, priority]) => task(id, [], { priority }));
  await (await runtime.start(planOf(tasks))).settled();
  expect(log).toEqual(["d", "c", "f", "b", "e", "a"]);
});

test("no more tasks run at once than the limit, and a freed slot is used at once", async () => {
  const gates = { a: gate(), b: gate(), c: gate(), d: gate() };
  const { runtime, ran } = setup({ concurrency: 2, workers: { default: (ctx) => gates[ctx.task.id] } });
  const run = await runtime.start(planOf(Object.keys(gates).map((id) => task(id))));
  await idle();
  expect(ran()).toEqual(["a", "b"]);
  gates.b.open();
  await idle();
  expect(ran()).toEqual(["c"]);
  for (const each of Object.values(gates)) each.open();
  expect((await run.settled()).status).toBe("completed");
});

test("a task out of time is aborted and retried, and its late value is not used", async () => {
  const [clock, late, signals] = [manualClock(), gate(), []];
  const { runtime } = setup({ clock, workers: { a: (ctx) => (signals.push(ctx.signal) === 1 ? late : "second") } });
  const run = await runtime.start(planOf([task("a", [], { timeoutMs: 1000 })]));
  await clock.advance(999);
  expect(signals.map((signal) => signal.aborted)).toEqual([false]);
  await clock.advance(1);
  expect(signals[0].aborted).toBe(true);
  late.open("first");
  await clock.advance(60_000);
  expect(await run.settled()).toMatchObject({ outputs: { a: "second" }, tasks: { a: { attempts: 2 } } });
});

test.each([
  [undefined, 3],
  [0, 1],
  [1, 2],
])("with maxRetries %s a task that always times out runs %i times", async (maxRetries, attempts) => {
  const clock = manualClock();
  const { runtime, log } = setup({ clock, workers: { a: aborted } });
  const run = await runtime.start(planOf([task("a", [], { timeoutMs: 1000, maxRetries })]));
  await clock.advance(60_000);
  const { tasks } = await run.settled();
  expect(tasks.a).toMatchObject({ status: "failed", attempts, error: { message: expect.stringContaining("1000 ms") } });
  expect(log).toHaveLength(attempts);
});

test("a value is not consumed until it has passed its check", async () => {
  const check = gate();
  const { runtime, ran } = setup({ workers: { a: { run: () => 1, verify: () => check } } });
  const run = await runtime.start(planOf([task("a"), task("b", ["a"])]));
  await reaches(run, "a", "available");
  await idle();
  expect([ran(), (await run.result()).outputs]).toEqual([["a"], {}]);
  check.open(true);
  expect((await run.settled()).outputs).toEqual({ a: 1, b: "b(1)" });
});

test.each([
  ["a cycle", [task("a", ["b"]), task("b", ["a"])], /cycle/i],
  ["a task that depends on itself", [task("a", ["a"])], /"a"/],
  ["an unknown dependency", [task("search"), task("rank", ["serach"])], /"rank".*"serach".*Did you mean "search"/s],
  ["an unknown assignee", [task("a", [], { assignee: "writter" })], /"writter".*Did you mean "writer"/s],
  ["a duplicate id", [task("a"), task("a")], /"a"/],
  ["a task named like a fact", [task("x")], /"x"/],
  ["a misspelt field", [{ id: "a", dependOn: [] }], /dependOn.*Did you mean "dependsOn"/s],
  ["an empty id", [task("")], /id/],
  ["no tasks", [], /task/],
])("a plan with %s is refused before anything runs or is stored", async (_, tasks, message) => {
  const { runtime, log } = setup({ workers: { writer: () => 1 } });
  const error = await runtime.start(planOf(tasks, { x: 1 })).catch((error) => error);
  expect(error).toEqual(refusal("invalid_plan", message));
  expect(error.problems[0].path[0]).toBe("tasks");
  expect([log, (await runtime.list()).runs]).toEqual([[], []]);
});

test("starting an id again restores it and keeps corrections, but not with another plan", async () => {
  const { runtime, finish, ran } = setup();
  const plan = planOf([task("a", ["x"])], { x: 1 });
  const { run } = await finish(plan);
  await run.correct("x", 2);
  await run.settled();
  ran();
  const again = await finish(plan);
  expect([again.result.outputs, again.first]).toEqual([{ a: "a(2)" }, []]);
  await expect(runtime.start(planOf([task("b")]), { id: "run" })).rejects.toEqual(refusal("run_exists"));
});

test.each([[undefined], [null], ["text"], [{ code: 7 }], [Object.create(null)], [Symbol("odd")]])(
  "a worker that throws %o fails its task alone",
  async (thrown) => {
    const { result } = await setup({ workers: { a: () => Promise.reject(thrown) } }).finish(
      planOf([task("a", [], { maxRetries: 0 }), task("b")]),
    );
    expect(result).toMatchObject({
      status: "partial",
      tasks: { a: { error: { kind: "rejected", message: expect.stringMatching(/./) } } },
    });
  },
);
