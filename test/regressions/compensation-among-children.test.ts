import { expect, test } from "vitest";
import { defineEffect } from "../../src/index.ts";
import { planOf, setup, task } from "../support/harness.ts";

function service() {
  const calls: string[] = [];
  const write = defineEffect({
    name: "write",
    execute(what: string) {
      calls.push(what);
      return what;
    },
    compensate: (what) => calls.push(`undo ${what}`),
  });
  return { calls, write };
}

test("children's writes are undone before the parent's write that they followed", async () => {
  const { calls, write } = service();
  async function order(ctx) {
    const input = await ctx.effect(write, `order ${ctx.inputs.n}`);
    return ctx.expand("lines", [{ id: "line", input }]);
  }
  const line = (ctx) => ctx.effect(write, `line of ${ctx.input}`);
  const { finish } = setup({ effects: [write], workers: { order, line } });
  const { run } = await finish(planOf([task("order", ["n"])], { n: 1 }));

  await run.correct("n", 2);

  expect((await run.settled()).status).toBe("completed");
  expect(calls.slice(2)).toEqual(["undo line of order 1", "undo order 1", "order 2", "line of order 2"]);
});

test("a corrected child keeps its value and its write when an ancestor's write is undone", async () => {
  const { calls, write } = service();
  const order = (ctx) => ctx.effect(write, `order ${ctx.inputs.n}`);
  const lines = (ctx) => ctx.effect(write, `line ${ctx.item.id}`);
  const { finish } = setup({ effects: [write], workers: { order, lines } });
  const tasks = [task("order", ["n"]), task("lines", ["order"], { forEach: { from: "items", key: "id" } })];
  const { run } = await finish(planOf(tasks, { n: 1, items: [{ id: "x" }] }));
  await run.correct("lines[x]", "mine");
  await run.settled();

  await run.correct("n", 2);

  expect((await run.settled()).outputs.lines).toEqual(["mine"]);
  expect(calls.slice(2)).toEqual(["undo order 1", "order 2"]);
});
