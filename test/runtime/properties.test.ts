import fc from "fast-check";
import { expect, test } from "vitest";
import { createRuntime, replay, TaskFailure } from "../../src/index.ts";
import { collect, planOf, statuses } from "../support/harness.ts";

const settings = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 100) };
const roots = ["x", "y", "z", "limit"];
const small = fc.integer({ min: 0, max: 5 });
const kinds = ["sum", "sum", "coarse", "list", "map", "expand", "reads", "skips", "fails", "checked"];

const shapes = fc.array(
  fc.record({
    kind: fc.constantFrom(...kinds),
    picks: fc.array(fc.nat(30), { maxLength: 3 }),
    turns: small,
    style: fc.nat(7),
  }),
  { minLength: 1, maxLength: 14, size: "max" },
);
const corrections = fc.array(fc.record({ id: fc.constantFrom(...roots), value: small, turns: fc.nat(8) }), {
  minLength: 1,
  maxLength: 5,
});

function tasksOf(shapes) {
  const [known, lists] = [["x", "y", "z"], []];
  return shapes.map(({ kind, picks, turns, style }, index) => {
    const id = `t${index}`;
    const from = kind === "map" ? lists.at(style % lists.length) : undefined;
    const task = {
      id,
      assignee: kind === "map" ? (style % 2 ? "fails" : "sum") : kind,
      input: { salt: index, turns },
      dependsOn: [...new Set(picks.map((pick) => known[pick % known.length]))],
      forEach: from && { from, onError: style % 4 === 1 ? "omit" : "fail" },
      needs: style === 6 ? "ended" : undefined,
      memoryScope: style === 7 && !from ? "all" : undefined,
    };
    known.push(id);
    if (kind === "list" || from) lists.push(id);
    return task;
  });
}

async function pause(turns) {
  for (let turn = 0; turn < turns; turn++) await new Promise((resolve) => setImmediate(resolve));
}

/** Deterministic workers, some of which take a few turns of the event loop, and some of which heed an abort. */
function workersFor(log) {
  const worker = (then) => async (ctx) => {
    log.push({ id: ctx.task.id, saw: JSON.stringify([ctx.inputs, ctx.failures, ctx.item, ctx.input]) });
    await pause(ctx.input.turns);
    if (ctx.input.turns % 2) ctx.signal.throwIfAborted();
    return then(
      [ctx.input.salt, ctx.item ?? 0, ...Object.values(ctx.inputs)].flat().reduce((a, b) => a + b),
      ctx,
    );
  };
  return {
    sum: worker((n) => n),
    coarse: worker((n) => n % 2),
    list: worker((n) => [n % 3, n % 2, 7, n].slice(0, n % 5)),
    reads: worker((n, ctx) => (n % 3 ? n + ctx.constraint("limit") : n)),
    skips: worker((n, ctx) => (n % 3 ? n : ctx.skip("a third"))),
    fails: worker((n) => (n % 4 ? n : Promise.reject(new TaskFailure("refused", "a quarter")))),
    checked: { run: worker((n) => n), verify: () => pause(1).then(() => true) },
    expand: worker(async (n, ctx) => {
      const children = [0, n]
        .slice(n % 2)
        .map((salt, index) => ({ id: `c${index}`, assignee: "reads", input: { salt, turns: 1 } }));
      return Object.values(await ctx.expand("round", children));
    }),
  };
}

async function withRun(tasks, { limit, ...facts }, concurrency, use) {
  const log = [];
  const runtime = createRuntime({ concurrency, workers: workersFor(log) });
  try {
    return await use(await runtime.start(planOf(tasks, facts, { constraints: { limit } })), log);
  } finally {
    await runtime.close();
  }
}

const essence = (result) => ({ status: result.status, outputs: result.outputs, tasks: statuses(result) });

async function expectFresh(run, tasks, values) {
  const result = await run.settled();
  expect(replay(await collect(run.events()))).toEqual(result);
  const fresh = await withRun(tasks, values, 8, (other) => other.settled());
  // A task that ended without a value keeps its old children, blocked, in case it is reopened.
  const left = Object.keys(result.tasks).filter((id) => !(id in fresh.tasks) && result.tasks[id].status === "blocked");
  for (const id of left) delete result.tasks[id];
  expect(essence(result)).toEqual(essence(fresh));
}

/** The tasks of the plan that could rest on the roots, worked out from the plan alone. */
function reachable(tasks, changed) {
  const found = new Set(changed);
  for (const { id, assignee, dependsOn, forEach } of tasks) {
    const reads = assignee === "reads" || assignee === "expand" ? ["limit"] : [];
    if ([...dependsOn, forEach?.from, ...reads].some((source) => found.has(source))) found.add(id);
  }
  return found;
}

const owner = (id) => id.match(/^t\d+/)[0];
const repeated = (log) => log.map(({ id }) => id).filter((id, index, ids) => ids.indexOf(id) !== index);

/** Holds a property of a run, over random plans, corrections and limits of concurrency. */
function property(name, holds) {
  const inRun = (shapes, corrections, concurrency) => {
    const [tasks, values] = [tasksOf(shapes), { x: 1, y: 2, z: 3, limit: 4 }];
    return withRun(tasks, values, concurrency, (run, log) => holds({ run, log, tasks, values, corrections }));
  };
  test(name, { timeout: 600_000 }, () =>
    fc.assert(fc.asyncProperty(shapes, corrections, fc.integer({ min: 1, max: 4 }), inRun), settings),
  );
}

property(
  "after each correction the run equals a fresh one, and a task runs only if what it sees changed",
  async ({ run, log, tasks, values, corrections }) => {
    for (const { id, value } of corrections) {
      const { outputs } = await run.settled();
      const before = new Map(log.map(({ id, saw }) => [id, saw]));
      const from = log.length;
      values[id] = value;
      await run.correct(id, value);
      await expectFresh(run, tasks, values);
      const [again, affected] = [log.slice(from), reachable(tasks, [id])];
      expect(again.filter((each) => !affected.has(owner(each.id)))).toEqual([]);
      expect(repeated(again)).toEqual([]);
      if (id !== "limit")
        expect(again.filter((each) => each.id in outputs && before.get(each.id) === each.saw)).toEqual([]);
    }
  },
);

property(
  "corrections in the middle of a run give a fresh run's outputs, and no unaffected task runs again",
  async ({ run, log, tasks, values, corrections }) => {
    for (const { id, value, turns } of corrections) {
      await pause(turns);
      values[id] = value;
      await run.correct(id, value);
    }
    await expectFresh(run, tasks, values);
    const affected = reachable(
      tasks,
      corrections.map(({ id }) => id),
    );
    expect(repeated(log).filter((id) => !affected.has(owner(id)))).toEqual([]);
  },
);

test(
  "pinning, doubting and invalidating any tasks or children leaves no trace once the pins are lifted",
  { timeout: 600_000 },
  () =>
    fc.assert(
      fc.asyncProperty(
        shapes,
        fc.array(
          fc.record({
            command: fc.constantFrom("correct", "invalidate", "suspect"),
            pick: fc.nat(40),
            turns: fc.nat(12),
          }),
          { maxLength: 6 },
        ),
        (shapes, commands) => {
          const [tasks, values] = [tasksOf(shapes), { x: 1, y: 2, z: 3, limit: 4 }];
          // The task may have gone, or have no value to doubt, by the time that the command arrives.
          const unlessMoot = (error) => expect(["unknown_node", "conflict"], error.message).toContain(error.code);
          return withRun(tasks, values, 2, async (run) => {
            const pinned = [];
            for (const { command, pick, turns } of commands) {
              await pause(turns);
              const ids = Object.keys((await run.result()).tasks);
              const id = ids[pick % ids.length];
              if (command === "correct") pinned.push(id);
              await (command === "correct"
                ? run.correct(id, id === owner(id) ? [pick] : pick)
                : run[command](id)
              ).catch(unlessMoot);
            }
            expect((await run.settled()).status).not.toBe("waiting");
            for (const id of pinned) await run.invalidate(id).catch(unlessMoot);
            await expectFresh(run, tasks, values);
          });
        },
      ),
      settings,
    ),
);
