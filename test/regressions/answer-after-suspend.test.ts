import { expect, test } from "vitest";
import { idle, planOf, setup, task } from "../support/harness.ts";

test("a waiting run that is read while it suspends still goes on when answered", async () => {
  const { runtime } = setup({ workers: { a: (ctx) => ctx.ask("go", { prompt: "Go?" }) } });
  const run = await runtime.start(planOf([task("a")]));
  await run.settled();

  await Promise.all([run.suspend(), run.result()]);
  await run.answer("a/go", true);

  await idle();
  expect((await run.result()).outputs).toEqual({ a: true });
});
