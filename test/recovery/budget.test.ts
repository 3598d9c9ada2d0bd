import { describe, expect, test } from "vitest";
import { memoryStore } from "../../src/index.ts";
import { fakeClock } from "../../src/testing/index.ts";
import { counted, failing, planOf, ran, start, ticketService, whyStopped } from "./support.ts";

const changing = (ctx) => failing("rejected", `Fault ${ctx.attempt}.`)();
const reword = ({ failure, planVersion, history }) => ({
  baseVersion: planVersion,
  reason: "Reworded.",
  evidence: [],
  update: [{ id: failure.task, input: history.length }],
});

describe("attempts", () => {
  test.each([
    [{}, {}, 3],
    [{}, { attemptsPerGoal: 1 }, 1],
    [{ maxRetries: 0 }, {}, 1],
    [{ maxRetries: 6 }, { attemptsPerGoal: 2 }, 7],
  ])("a task with %j under the budget %j gets %i", async (task, budget, attempts) => {
    const t = await start(planOf([{ id: "a", ...task }], { budget }), { workers: { a: changing } });
    expect([(await t.settled()).spent.attempts, t.calls.length]).toEqual([attempts, attempts]);
  });

  test("tasks that share a goal each get a first attempt, and share the retries", async () => {
    const t = await start(planOf(["a", "b", "c", "d"].map((id) => ({ id, goalId: "g" }))), {
      workers: { default: changing },
    });
    await t.settled();
    expect([new Set(ran(t)).size, t.calls.length]).toEqual([4, 6]);
  });

  test("a replan buys one more, and a task under a new id gets no fresh ones", async () => {
    const replan = ({ failure, planVersion }) => ({
      baseVersion: planVersion,
      reason: "Renamed.",
      evidence: [],
      remove: [failure.task],
      add: [{ id: `a${planVersion}`, goalId: `new${planVersion}`, input: planVersion }],
    });
    const t = await start(planOf([{ id: "a" }]), { workers: { default: changing }, replan });
    expect((await t.settled()).spent).toMatchObject({ attempts: 5, replans: 2 });
    expect(ran(t)).toEqual(["a", "a", "a", "a1", "a2"]);
  });

  test.each([
    ["correction", (run) => run.correct("size", 2)],
    ["invalidation", (run) => run.invalidate("a")],
    ["patch", (run) => run.patch({ baseVersion: 1, reason: "", evidence: [], update: [{ id: "a", input: 1 }] })],
  ])("a person's %s renews those of the work that it touches", async (_, act) => {
    const plan = planOf([{ id: "a", dependsOn: ["size"] }, { id: "b" }], { facts: { size: { value: 1 } } });
    const t = await start(plan, { workers: { default: changing } });
    await t.settled();
    await act(t.run);
    expect((await t.settled()).tasks).toMatchObject({ a: { attempts: 6 }, b: { attempts: 3 } });
  });
});

describe("cost and time", () => {
  const chain = (budget) =>
    planOf([{ id: "a" }, { id: "b", dependsOn: ["a"] }, { id: "c", dependsOn: ["b"] }], { budget });

  test("no work starts once the cost is used up, and a correction does not reset it", async () => {
    const t = await start(chain({ cost: 10 }), { workers: { default: (ctx) => ctx.spend(5) }, replan: reword });
    expect(await t.settled()).toMatchObject({ status: "partial", tasks: { c: { error: { kind: "budget" } } } });
    await t.run.invalidate("c");
    expect((await t.settled()).spent).toMatchObject({ cost: 10, replans: 0 });
    expect(ran(t)).toEqual(["a", "b"]);
  });

  test("a person can raise the budget by editing the plan", async () => {
    const t = await start(chain({ cost: 10 }), { workers: { default: (ctx) => ctx.spend(5) } });
    await t.settled();
    await t.crash({ plan: chain({ cost: 20 }) });
    expect(await t.settled()).toMatchObject({ status: "completed", spent: { cost: 15 } });
  });

  test("failed attempts cost too", async () => {
    const a = (ctx) => ctx.spend(6).then(failing("transient"));
    const t = await start(chain({ cost: 10 }), { workers: { a } });
    expect([(await t.settled()).spent.cost, await whyStopped(t, "a")]).toEqual([
      12,
      "The cost budget of 10 is used up.",
    ]);
    await t.crash({ plan: chain({ cost: 13 }) });
    expect((await t.settled()).spent.cost).toBe(18);
  });

  test("the time runs out on a slow task and on a long Retry-After alike", async () => {
    for (const fault of [
      { delayMs: 60_000 },
      { fail: Object.assign(new Error("Busy."), { status: 429, headers: { "retry-after": "60" } }) },
    ]) {
      const t = await start(chain({ maxDurationMs: 5000 }), { faults: [{ task: "b", ...fault }] });
      const { status, tasks } = await t.settled();
      expect([status, tasks.b.error.kind, t.clock.now() - t.calls[0].at]).toEqual(["partial", "budget", 5000]);
    }
  });

  test("waiting for a person and being down take none of the time", async () => {
    const t = await start(chain({ maxDurationMs: 5000 }), {
      workers: { b: (ctx) => ctx.ask("go", { prompt: "Go?" }) },
    });
    const { questions } = await t.settled();
    await t.clock.advance(60_000);
    await t.crash({ downMs: 60_000 });
    await t.run.answer(questions[0].id, true);
    expect((await t.settled()).status).toBe("completed");
  });
});

describe("the runs of a lineage", () => {
  /** Each call starts another run, in another runtime on the same store, and gives it once it has settled. */
  function lineage(optionsFor) {
    const clock = fakeClock();
    const store = memoryStore({ clock });
    let runs = 0;
    return async (plan, lineageId = "order") => {
      const t = await start(plan, { ...optionsFor(clock), clock, store, lineageId, id: `run-${++runs}` });
      return { t, ...(await t.settled()) };
    };
  }

  test("share attempts by goal, whatever the ids, and other lineages do not", async () => {
    const next = lineage(() => ({ workers: { default: changing } }));
    await next(planOf([{ id: "a" }]));
    const second = await next(planOf([{ id: "renamed", goalId: "a" }]));
    expect([second.tasks.renamed.error.kind, second.t.calls, second.spent.attempts]).toEqual(["budget", [], 3]);
    expect((await next(planOf([{ id: "a" }]), "other")).t.calls).toHaveLength(3);
  });

  test("get only the attempts that are left", async () => {
    const next = lineage(() => ({ workers: { a: changing } }));
    await next(planOf([{ id: "a", maxRetries: 0 }]));
    expect((await next(planOf([{ id: "a" }]))).t.calls).toHaveLength(2);
  });

  test("share replans", async () => {
    const next = lineage(() => ({ workers: { default: failing("unavailable") }, replan: reword }));
    expect((await next(planOf([{ id: "a" }]))).planVersion).toBe(3);
    expect(await next(planOf([{ id: "b" }]))).toMatchObject({ planVersion: 1, spent: { replans: 2 } });
  });

  test("share added tasks, whether children or a planner's", async () => {
    const replan = ({ planVersion }) => ({
      baseVersion: planVersion,
      reason: "Split.",
      evidence: [],
      add: [{ id: "x" }, { id: "y" }],
      update: [{ id: "broken", assignee: "default", dependsOn: ["x", "y"] }],
    });
    const next = lineage(() => ({ workers: { broken: failing("unavailable") }, replan }));
    const budget = { tasks: 3 };
    const each = planOf([{ id: "each", forEach: "items" }], { budget, facts: { items: { value: [1, 2] } } });
    expect((await next(each)).status).toBe("completed");
    expect((await next(each)).tasks.each.error.kind).toBe("budget");
    expect((await next(planOf([{ id: "broken" }], { budget }))).planVersion).toBe(1);
    expect((await next(planOf([{ id: "broken" }], { budget }), "other")).status).toBe("completed");
  });

  test.each([
    ["cost", { cost: 10 }, () => (ctx) => ctx.spend(5)],
    ["time", { maxDurationMs: 2500 }, (clock) => () => clock.sleep(1000)],
  ])("share %s", async (_, budget, worker) => {
    const next = lineage((clock) => ({ workers: { default: worker(clock) } }));
    const ends = [];
    for (const id of ["a", "b", "c"]) ends.push((await next(planOf([{ id }], { budget }))).tasks[id].error?.kind);
    expect(ends).toEqual([undefined, undefined, "budget"]);
  });

  test("an earlier run that is taken up again sees what later ones spent", async () => {
    const next = lineage(() => ({ workers: { default: (ctx) => ctx.spend(5) } }));
    const { t } = await next(planOf([{ id: "a" }], { budget: { cost: 10 } }));
    await next(planOf([{ id: "b" }]));
    await t.run.invalidate("a");
    expect(await t.settled()).toMatchObject({ status: "failed", spent: { cost: 10 } });
  });
});

describe("stops", () => {
  const roomy = { budget: { attemptsPerGoal: 50 } };

  test.each([
    [undefined, 5],
    [1, 2],
  ])("retries without progress end, with noProgress %s after %i attempts", async (noProgress, attempts) => {
    const t = await start(planOf([{ id: "a" }], roomy), { workers: { a: failing("rejected") }, stops: { noProgress } });
    expect((await t.settled()).tasks.a.attempts).toBe(attempts);
    expect([await counted(t), await whyStopped(t, "a")]).toEqual([["noProgress"], "Retries make no progress."]);
  });

  test("a write is not undone and made again without end", async () => {
    const { effect, log, read } = ticketService();
    const a = (ctx) => ctx.effect(effect, ctx.attempt).then(() => changing(ctx));
    const t = await start(planOf([{ id: "a" }], roomy), {
      workers: { a },
      effects: [effect],
      stops: { repeatedWrites: 2 },
    });
    expect((await t.settled()).tasks.a.error.message).toMatch(/undone and made again 2 times/);
    expect([await counted(t), log.length, read()]).toEqual([["repeatedWrites"], 5, [3]]);
  });

  test.each([
    ["oscillations", { invalidate: ["a"] }],
    ["violations", { update: [{ id: "a", maxRetries: 9 }] }],
  ])("%s stop the replanner at their own limit", async (counter, edits) => {
    const t = await start(planOf([{ id: "a" }], { budget: { replans: 50 } }), {
      workers: { a: failing("unavailable") },
      replan: () => ({ baseVersion: 1, reason: "Again.", evidence: [], ...edits }),
      stops: { [counter]: 4 },
    });
    expect([(await t.settled()).spent.replans, await counted(t)]).toEqual([4, Array(4).fill(counter)]);
  });
});

describe("crashes", () => {
  const plan = planOf([{ id: "first" }, { id: "a", dependsOn: ["first"], maxRetries: 0 }]);

  test("nine cost nothing", async () => {
    const t = await start(plan, { faults: [{ task: "a", crash: true, times: 9 }] });
    expect(await t.settled()).toMatchObject({ status: "completed", spent: { attempts: 2 } });
  });

  test("ten in a row fail the task", async () => {
    const t = await start(plan, { faults: [{ task: "a", crash: true, times: Number.POSITIVE_INFINITY }] });
    const { status, tasks } = await t.settled();
    expect([status, tasks.a.attempts, tasks.first.attempts]).toEqual(["partial", 10, 1]);
    expect(tasks.a.error.message).toMatch(/died 10 times in a row/);
  });

  test("an attempt that ends breaks the row", async () => {
    const nine = { task: "a", crash: true, times: 9 };
    const t = await start(planOf([{ id: "a" }]), { faults: [nine, { task: "a", fail: "transient" }, nine] });
    expect((await t.settled()).tasks.a).toEqual({ status: "verified", attempts: 20 });
  });
});
