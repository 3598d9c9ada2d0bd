import { expect, test } from "vitest";
import { TaskFailure } from "../../src/index.ts";
import { aborted, database, gate, idle, planOf, setup, task } from "../support/harness.ts";

const mapped = (list, forEach = "list", facts = {}) =>
  planOf([task("map", Object.keys(facts), { forEach, assignee: "each" }), task("sum", ["map"])], { list, ...facts });
const double = ({ item }) => (item < 0 ? Promise.reject(new TaskFailure("refused", "negative")) : item * 2);

test.each([
  ["an added item runs alone", [1, 9, 2, 3], ["each:9", "sum"]],
  ["a changed item runs alone", [1, 5, 3], ["each:5", "sum"]],
  ["a removed item runs no child", [1, 3], ["sum"]],
  ["a new order runs no child", [3, 1, 2], ["sum"]],
  ["a repeated item gets a child of its own", [1, 2, 3, 1], ["each:1", "sum"]],
  ["an empty list gives an empty result", [], ["sum"]],
])("forEach: %s", async (_, list, expected) => {
  const { finish, ran } = setup({ workers: { each: double } });
  const { run, first } = await finish(mapped([1, 2, 3]));
  expect(first).toEqual(["each:1", "each:2", "each:3", "sum"]);
  await run.correct("list", list);
  const { status, outputs, tasks } = await run.settled();
  expect([status, outputs.map, ran()]).toEqual(["completed", list.map((n) => n * 2), expected]);
  expect(Object.keys(tasks)).toHaveLength(list.length + 2);
});

test("a keyed child keeps its id when its item changes, and can spare what follows", async () => {
  const { finish, ran } = setup({ workers: { each: ({ item }) => item.price } });
  const [p, q] = [
    { id: "p", price: 1 },
    { id: "q", price: 2 },
  ];
  const { run, result } = await finish(mapped([p, q], { from: "list", key: "id" }));
  await run.correct("list", [p, { ...q, note: "new" }]);
  expect([Object.keys((await run.settled()).tasks), ran()]).toEqual([Object.keys(result.tasks), ["each:q"]]);
});

test.each([
  ["is no array", { a: 1 }, "list", /array/],
  ["repeats a key", [{ id: 1 }, { id: 1 }], { from: "list", key: "id" }, /key/],
  ["lacks a key", [{ name: 1 }], { from: "list", key: "id" }, /"id"/],
])("forEach over a value that %s fails and starts no child", async (_, list, forEach, message) => {
  const { result, first } = await setup({ workers: { each: () => 1 } }).finish(mapped(list, forEach));
  expect([result.status, result.tasks.map.error.message, first]).toEqual([
    "failed",
    expect.stringMatching(message),
    [],
  ]);
});

test("every child runs again when another dependency of its task changes", async () => {
  const { finish, ran } = setup({ workers: { each: ({ item, inputs }) => item * inputs.rate } });
  const { run } = await finish(mapped([1, 2], "list", { rate: 2 }));
  await run.correct("rate", 3);
  expect([(await run.settled()).outputs.map, ran()]).toEqual([
    [3, 6],
    ["each:1", "each:2", "sum"],
  ]);
});

test("one child can be corrected or invalidated alone", async () => {
  const { finish, ran } = setup({ workers: { each: double } });
  const { run, result } = await finish(mapped([1, 2]));
  const child = Object.keys(result.outputs).find((id) => result.outputs[id] === 4);
  await run.correct(child, 40);
  expect([(await run.settled()).outputs.sum, ran()]).toEqual(["sum(2,40)", ["sum"]]);
  await run.invalidate(child);
  expect([(await run.settled()).outputs.sum, ran()]).toEqual(["sum(2,4)", ["each:2", "sum"]]);
});

test("forEach keeps to its own concurrency, and gives results in the order of the items", async () => {
  const gates = [gate(), gate(), gate()];
  const { runtime, ran } = setup({ workers: { each: ({ item }) => gates[item] } });
  const run = await runtime.start(mapped([0, 1, 2], { from: "list", concurrency: 2 }));
  await idle();
  expect(ran()).toEqual(["each:0", "each:1"]);
  gates[1].open("b");
  gates[2].open("c");
  await idle();
  expect(ran()).toEqual(["each:2"]);
  gates[0].open("a");
  expect((await run.settled()).outputs.map).toEqual(["a", "b", "c"]);
});

test("a child that is running goes on when another item is added", async () => {
  const slow = gate();
  const { runtime, ran } = setup({
    workers: { each: (ctx) => (ctx.item === 1 ? Promise.race([slow, aborted(ctx)]) : ctx.item) },
  });
  const run = await runtime.start(mapped([1, 2]));
  await idle();
  await run.correct("list", [1, 2, 3]);
  await idle();
  slow.open(1);
  expect([(await run.settled()).outputs.map, ran()]).toEqual([
    [1, 2, 3],
    ["each:1", "each:2", "each:3", "sum"],
  ]);
});

test("a failed child fails its task, and mending the item keeps the other children", async () => {
  const { finish, ran } = setup({ concurrency: 1, workers: { each: double } });
  const { run, result } = await finish(mapped([1, 3, -2]));
  expect([result.tasks.map.status, result.tasks.sum.status]).toEqual(["failed", "blocked"]);
  await run.correct("list", [1, 3, 2]);
  expect(await run.settled()).toMatchObject({ status: "completed", outputs: { map: [2, 6, 4] } });
  expect(ran()).toEqual(["each:2", "sum"]);
});

test('onError: "omit" leaves a failed child out, and the run is partial', async () => {
  const { result } = await setup({ workers: { each: double } }).finish(
    mapped([1, -2, 3], { from: "list", onError: "omit" }),
  );
  expect(result).toMatchObject({ status: "partial", outputs: { map: [2, 6], sum: "sum(2,6)" } });
});

/** Halves `x` in one child a round until it is 1 or less. */
const halving = (half) => ({
  half,
  async loop(ctx) {
    const seen = [ctx.inputs.x];
    while (seen.at(-1) > 1) {
      const { next } = await ctx.expand(`round${seen.length}`, [{ id: "next", assignee: "half", input: seen.at(-1) }]);
      seen.push(next);
    }
    return seen;
  },
});

test("ctx.expand loops with one slot, and drops the rounds that are no longer asked for", async () => {
  const { finish } = setup({ concurrency: 1, workers: halving(({ input }) => input / 2) });
  const { run, result } = await finish(planOf([task("loop", ["x"])], { x: 8 }));
  expect([result.outputs.loop, Object.keys(result.tasks).length]).toEqual([[8, 4, 2, 1], 4]);
  await run.correct("x", 2);
  const { outputs, tasks } = await run.settled();
  expect([outputs.loop, Object.keys(tasks).length]).toEqual([[2, 1], 2]);
});

test("a loop that is cut off does not repeat its finished rounds", async () => {
  const [connect, reached, halved] = [database(), gate(), []];
  const old = setup({
    store: connect(),
    workers: halving((ctx) => (ctx.input > 2 ? ctx.input / 2 : (reached.open() ?? aborted(ctx)))),
  });
  await old.runtime.start(planOf([task("loop", ["x"])], { x: 8 }), { id: "run" });
  await reached;
  await old.runtime.close();
  const { runtime } = setup({ store: connect(), workers: halving(({ input }) => halved.push(input) && input / 2) });
  expect([(await (await runtime.restore("run")).settled()).outputs.loop, halved]).toEqual([[8, 4, 2, 1], [2]]);
});

test("children may depend on each other, and their parent can catch a failure", async () => {
  const { result } = await setup({
    workers: {
      inc: ({ inputs }) => (inputs.one ?? 0) + 1,
      bad: () => Promise.reject(new TaskFailure("refused", "no")),
      parent: async (ctx) => [
        await ctx.expand("pair", [task("one", [], { assignee: "inc" }), task("two", ["one"], { assignee: "inc" })]),
        await ctx.expand("risky", [task("try", [], { assignee: "bad" })]).catch(() => "caught"),
      ],
    },
  }).finish(planOf([task("parent")]));
  expect(result.outputs.parent).toEqual([{ one: 1, two: 2 }, "caught"]);
});

test("an endless loop stops at the budget of tasks", async () => {
  const { result } = await setup({ workers: halving(() => 2) }).finish(
    planOf([task("loop", ["x"])], { x: 2 }, { budget: { tasks: 5 } }),
  );
  expect(result.tasks.loop).toMatchObject({ status: "failed", error: { kind: "budget" } });
  expect(Object.keys(result.tasks).length).toBeLessThanOrEqual(6);
});

test("invalidating a forEach task redoes every child", async () => {
  const { finish, ran } = setup({ workers: { each: double } });
  const { run } = await finish(mapped([1, 2]));
  await run.invalidate("map");
  expect([(await run.settled()).status, ran()]).toEqual(["completed", ["each:1", "each:2"]]);
});

test("a constraint that one child read redoes that child alone", async () => {
  const { finish, ran } = setup({ workers: { each: (ctx) => (ctx.item === 1 ? ctx.constraint("c") : 0) } });
  const { run } = await finish({ ...mapped([1, 2]), constraints: { c: 1 } });
  await run.correct("c", 5);
  expect([(await run.settled()).outputs.map, ran()]).toEqual([
    [5, 0],
    ["each:1", "sum"],
  ]);
});

test("a failed child that is corrected completes its task", async () => {
  const { finish, ran } = setup({ workers: { each: double } });
  const { run, result } = await finish(mapped([1, -2]));
  await run.correct(
    Object.keys(result.tasks).find((id) => id !== "map" && result.tasks[id].status === "failed"),
    7,
  );
  expect([await run.settled(), ran()]).toMatchObject([{ status: "completed", outputs: { map: [2, 7] } }, ["sum"]]);
});

test("the question of a removed item is withdrawn, and that of a kept item stays", async () => {
  const { run, result } = await setup({
    workers: { each: (ctx) => ctx.ask("ok", { prompt: "?", data: ctx.item }) },
  }).finish(mapped([1, 2]));
  await run.correct("list", [2]);
  expect((await run.settled()).questions).toEqual(result.questions.filter(({ data }) => data === 2));
});

test("a pinned child keeps its value when the list around it changes", async () => {
  const { finish, ran } = setup({ workers: { each: ({ item }) => item.id } });
  const { run } = await finish(mapped([{ id: "p" }], { from: "list", key: "id" }));
  await run.correct("map[p]", "mine");
  await run.settled();
  ran();
  await run.correct("list", [{ id: "p", note: "new" }, { id: "q" }]);
  expect([(await run.settled()).outputs.map, ran()]).toEqual([
    ["mine", "q"],
    ["each:q", "sum"],
  ]);
});

test("correcting a forEach task stops its children", async () => {
  const signals = [];
  const { runtime } = setup({ workers: { each: (ctx) => signals.push(ctx.signal) && aborted(ctx) } });
  const run = await runtime.start(mapped([1, 2]));
  await idle();
  await run.correct("map", [9]);
  const { status, outputs } = await run.settled();
  expect([status, outputs, signals.map((signal) => signal.aborted)]).toEqual([
    "completed",
    { map: [9], sum: "sum(9)" },
    [true, true],
  ]);
});
