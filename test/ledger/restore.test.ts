import { expect, test } from "vitest";
import {
  aborted,
  collect,
  database,
  eventsOf,
  gate,
  idle,
  manualClock,
  planOf,
  refusal,
  setup,
  statuses,
  task,
  until,
} from "../support/harness.ts";
import { loseReply, loseRequest, service } from "./service.ts";

const chain = planOf([task("a"), task("slow", ["a"], { assignee: "slow" }), task("other", ["a"])]);

/** Leaves a run suspended in the middle of every task but `a`. */
async function suspended(plan = chain, options = {}) {
  const connect = database();
  const old = setup({
    store: connect(),
    ...options,
    workers: { a: () => 1, slow: aborted, default: aborted, ...options.workers },
  });
  await old.runtime.start(plan, { id: "run" });
  await idle();
  await old.runtime.close();
  return connect;
}

/** The same, with a write whose reply never came. */
async function suspendedInWrite() {
  const outside = service();
  outside.faults.execute.push(loseReply);
  outside.faults.reconcile.push(loseRequest);
  const options = { effects: [outside.effect], workers: { slow: (ctx) => ctx.effect(outside.effect, 1) } };
  return { outside, options, connect: await suspended(chain, { ...options, clock: manualClock() }) };
}

test("a restore journals its checklist before it starts anything, and reports what it found", async () => {
  const { outside, options, connect } = await suspendedInWrite();
  const { runtime, ran } = setup({ store: connect(), ...options });
  const run = await runtime.restore("run");
  expect([(await run.settled()).status, ran(), outside.live()]).toEqual(["completed", ["other", "slow"], [1]]);
  const report = await run.restoreReport();
  expect(report.map(({ step }) => step)).toEqual(["permission", "versions", "ledger", "artifacts", "readiness"]);
  expect(report[2].findings).toEqual([expect.stringContaining('"slow:write"')]);
  const [restoring] = await eventsOf(run, "run.restoring");
  const types = (await collect(run.events({ from: restoring.seq }))).map((event) => event.type);
  expect(types.lastIndexOf("run.checked")).toBeLessThan(types.indexOf("task.started"));
});

test("a restore without an unfinished task's worker is refused, and dispatches and stores nothing", async () => {
  const { runtime, log } = setup({ store: (await suspended())() });
  const run = await runtime.open("run");
  const before = await collect(run.events());
  await expect(runtime.restore("run")).rejects.toEqual(refusal("not_registered", /"slow"/));
  expect([log, await collect(run.events())]).toEqual([[], before]);
});

test("a restore without the effect of a write in doubt is refused", async () => {
  const { connect } = await suspendedInWrite();
  const { runtime, log } = setup({ store: connect(), workers: { slow: () => 1 } });
  await expect(runtime.restore("run")).rejects.toEqual(refusal("not_registered", /"write"/));
  expect(log).toEqual([]);
});

test("a finished task's worker is not needed", async () => {
  const connect = await suspended(planOf([task("a", [], { assignee: "a" }), task("b", ["a"])]));
  expect((await (await setup({ store: connect() }).runtime.restore("run")).settled()).outputs.b).toBe("b(1)");
});

test("a run that may not go on is cancelled at its restore, and what it sent is still reconciled", async () => {
  const { options, connect } = await suspendedInWrite();
  const { runtime, log } = setup({ store: connect(), ...options, mayContinue: () => "the order was withdrawn" });
  const run = await runtime.restore("run");
  expect([await run.settled(), log]).toMatchObject([{ status: "cancelled", effects: [{ status: "done" }] }, []]);
  expect((await run.restoreReport())[0]).toEqual({
    step: "permission",
    findings: [expect.stringContaining("the order was withdrawn")],
  });
});

test.each([
  ["start", []],
  ["write", ["a"]],
])("a permission that is revoked before the %s cancels the run with nothing written", async (moment, expected) => {
  const outside = service();
  const { result, first } = await setup({
    effects: [outside.effect],
    workers: { a: (ctx) => ctx.effect(outside.effect, 1) },
    mayContinue: ({ before }) => before !== moment,
  }).finish(planOf([task("a"), task("b", ["a"])]));
  expect([result.status, first, outside.calls]).toEqual(["cancelled", expected, []]);
});

test("a cancel after a restart reaches workers, checks, reviewers, steps and every child", async () => {
  const connect = await suspended(
    planOf(
      [
        task("plain"),
        task("checked"),
        task("reviewed", [], { review: { assignee: "slow" } }),
        task("stepping"),
        task("asking"),
        task("map", [], { forEach: "list", assignee: "slow" }),
        task("parent"),
        task("later", ["plain"]),
      ],
      { list: [1, 2] },
    ),
  );
  const signals = [];
  const hold = (ctx) => signals.push(ctx.signal) && aborted(ctx);
  const workers = {
    plain: hold,
    slow: hold,
    checked: { run: () => 1, verify: (_, ctx) => hold(ctx) },
    stepping: (ctx) => ctx.step("s", () => hold(ctx)),
    asking: (ctx) => signals.push(ctx.signal) && ctx.ask("q", { prompt: "?" }),
    parent: (ctx) => signals.push(ctx.signal) && ctx.expand("kids", [{ id: "kid", assignee: "slow" }]),
  };
  const { runtime, ran } = setup({ store: connect(), workers });
  const run = await runtime.restore("run");
  await until(() => signals.length === 9);
  ran();
  await (await setup({ store: connect() }).runtime.open("run")).cancel();
  const result = await run.settled();
  expect([result.status, result.questions, ran()]).toEqual(["cancelled", [], []]);
  expect(new Set(Object.values(statuses(result)))).toEqual(new Set(["cancelled"]));
  expect(signals.map((signal) => signal.aborted)).toEqual(Array(9).fill(true));
});

test("nothing wakes a cancelled run, and what was verified is kept", async () => {
  const slow = gate();
  const { runtime, ran } = setup({ workers: { slow: () => slow } });
  const run = await runtime.start(planOf([task("a"), task("slow"), task("end", ["slow"])]), { id: "run" });
  await idle();
  await run.cancel();
  await run.cancel();
  slow.open("late");
  await idle();
  await expect(run.correct("a", 1)).rejects.toEqual(refusal("run_cancelled"));
  const { status, outputs } = await (await runtime.restore("run")).settled();
  expect([status, outputs, ran()]).toEqual(["cancelled", { a: "a()" }, ["a", "slow"]]);
});

test.each([
  ["undone if it landed", (real) => real(), "compensated"],
  ["not sent again if it did not", loseRequest, "absent"],
])("a write in flight at a cancel is %s", async (_, end, status) => {
  const [outside, reply, clock] = [service({ idempotent: true }), gate(), manualClock()];
  outside.faults.execute.push((real) => reply.then(() => end(real)));
  const { runtime } = setup({
    clock,
    effects: [outside.effect],
    workers: { a: (ctx) => ctx.effect(outside.effect, 1) },
  });
  const run = await runtime.start(planOf([task("a")]));
  await idle();
  await run.cancel({ compensate: true });
  reply.open();
  await clock.advance(60_000);
  expect([await run.settled(), outside.live()]).toMatchObject([{ status: "cancelled", effects: [{ status }] }, []]);
  expect(outside.calls.filter((call) => call === "write 1")).toHaveLength(1);
});
