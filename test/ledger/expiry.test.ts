import { expect, test } from "vitest";
import { database, gate, idle, manualClock, planOf, setup, task } from "../support/harness.ts";
import { service } from "./service.ts";

const quote = task("quote", [], { ttlMs: 1000 });
const counting = ({ attempt }) => attempt;

test("evidence that expired while its consumer waited is refreshed before dispatch", async () => {
  const [clock, slow] = [manualClock(), gate()];
  const { runtime, log } = setup({ clock, workers: { quote: counting, slow: () => slow } });
  const run = await runtime.start(planOf([quote, task("slow"), task("buy", ["quote", "slow"])]));
  await clock.advance(1000);
  slow.open("s");
  expect([(await run.settled()).outputs.buy, log]).toEqual(["buy(2,s)", ["quote", "slow", "quote", "buy"]]);
});

test("expiry never aborts an attempt", async () => {
  const [clock, slow] = [manualClock(), gate()];
  const { runtime, log } = setup({ clock, workers: { buy: (ctx) => slow.then(() => ctx.signal.aborted) } });
  const run = await runtime.start(planOf([quote, task("buy", ["quote"])]));
  await clock.advance(5000);
  slow.open();
  expect([(await run.settled()).outputs.buy, log]).toEqual([false, ["quote", "buy"]]);
});

test("nothing is written on evidence that expired during the attempt", async () => {
  const [clock, slow, outside] = [manualClock(), gate(), service()];
  const buy = (ctx) => slow.then(() => ctx.effect(outside.effect, ctx.inputs.quote));
  const { runtime } = setup({ clock, effects: [outside.effect], workers: { quote: counting, buy } });
  const run = await runtime.start(planOf([quote, task("buy", ["quote"])]));
  await clock.advance(1000);
  slow.open();
  await idle();
  expect([(await run.settled()).status, outside.calls]).toEqual(["completed", ["write 2"]]);
});

test("evidence that always expires before it is used fails its consumer as expired", async () => {
  const [clock, outside] = [manualClock(), service()];
  const buy = (ctx) => clock.skip(1000) ?? ctx.effect(outside.effect, 1);
  const { result } = await setup({ clock, effects: [outside.effect], workers: { quote: counting, buy } }).finish(
    planOf([quote, task("buy", ["quote"])]),
  );
  expect([result.tasks.buy, outside.calls]).toMatchObject([{ status: "failed", error: { kind: "expired" } }, []]);
});

test("an expired fact is asked for again", async () => {
  const clock = manualClock();
  const plan = {
    version: 1,
    facts: { price: { value: 1, ttlMs: 1000 }, size: {} },
    tasks: [task("buy", ["price", "size"])],
  };
  const { run, result } = await setup({ clock }).finish(plan);
  await clock.advance(1000);
  await run.answer(result.questions[0].id, "M");
  const { questions } = await run.settled();
  expect(questions).toMatchObject([{ task: "price", data: { previous: 1 } }]);
  await run.answer(questions[0].id, 2);
  expect((await run.settled()).outputs).toEqual({ buy: "buy(2,M)" });
});

test.each([
  ["an unfinished run refreshes expired evidence", {}, ["quote"], [expect.stringContaining('"quote" has expired')]],
  ["a completed run repeats nothing", { value: "M" }, [], []],
])("restoring %s", async (_, size, expected, findings) => {
  const clock = manualClock();
  const connect = database("memory", clock);
  const old = setup({ clock, store: connect() });
  await old.finish({ version: 1, facts: { size }, tasks: [quote, task("buy", ["quote", "size"])] });
  await old.runtime.close();
  await clock.advance(1000);
  const { runtime, ran } = setup({ clock, store: connect() });
  const run = await runtime.restore("run");
  await run.settled();
  expect(ran()).toEqual(expected);
  expect(await run.restoreReport()).toContainEqual({ step: "artifacts", findings });
});

test("a suspected value that has expired is refreshed before it is used", async () => {
  const clock = manualClock();
  const workers = { quote: { run: counting, verify: () => true } };
  const { run, result } = await setup({ clock, workers }).finish({
    version: 1,
    facts: { size: {} },
    tasks: [quote, task("buy", ["quote", "size"])],
  });
  await clock.advance(1000);
  await run.suspect("quote");
  await run.answer(result.questions[0].id, "M");
  expect((await run.settled()).outputs.buy).toBe("buy(2,M)");
});

test("an approval that outlasts its evidence writes nothing, and is asked for again", async () => {
  const [clock, outside] = [manualClock(), service()];
  const buy = async (ctx) => (await ctx.ask("ok", { prompt: "Buy?" })) && ctx.effect(outside.effect, ctx.inputs.quote);
  const { run, result } = await setup({ clock, effects: [outside.effect], workers: { quote: counting, buy } }).finish(
    planOf([quote, task("buy", ["quote"])]),
  );
  await clock.advance(1000);
  await run.answer(result.questions[0].id, true);
  expect([(await run.settled()).questions, outside.calls]).toMatchObject([[{ prompt: "Buy?" }], []]);
});

const mapped = planOf([quote, task("map", [], { forEach: "quote", assignee: "each" })]);

test.each([
  ["changes", ({ attempt }) => [attempt, 7, 8, 9, 10], [10, 2, 7, 8, 9]],
  ["comes out the same", () => [1, 7, 8, 9, 10], [1, 10, 7, 8, 9]],
])("children write nothing on an expired list until it is refreshed and %s", async (_, list, live) => {
  const [clock, slow, fresh, outside] = [manualClock(), gate(), gate(), service()];
  const workers = {
    quote: (ctx) => (ctx.attempt === 1 ? list(ctx) : fresh.then(() => list(ctx))),
    each: (ctx) => slow.then(() => ctx.effect(outside.effect, ctx.item)),
  };
  const run = await setup({ clock, effects: [outside.effect], workers }).runtime.start(mapped);
  await clock.advance(1000);
  slow.open();
  await idle();
  expect(outside.calls).toEqual([]);
  fresh.open();
  expect([(await run.settled()).status, outside.live().sort(), outside.calls.length]).toEqual(["completed", live, 5]);
});

test("a list that always expires before its children write fails its task as expired", async () => {
  const [clock, outside] = [manualClock(), service()];
  const workers = {
    quote: ({ attempt }) => [attempt],
    each: (ctx) => clock.skip(1000) ?? ctx.effect(outside.effect, 1),
  };
  const { result } = await setup({ clock, effects: [outside.effect], workers }).finish(mapped);
  expect([result.tasks.map, outside.calls]).toMatchObject([{ status: "failed", error: { kind: "expired" } }, []]);
});
