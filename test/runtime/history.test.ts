import { expect, onTestFinished, test } from "vitest";
import { createRuntime } from "../../src/index.ts";

test("a result that comes after the run has settled is kept as history, and changes nothing", async () => {
  let finish = null;
  const runtime = createRuntime({ workers: { slow: () => new Promise((resolve) => (finish = resolve)) } });
  onTestFinished(() => runtime.close());
  const run = await runtime.start({ version: 1, tasks: [{ id: "slow" }] });
  await run.correct("slow", "mine");
  const before = await run.settled();

  finish("late");
  for await (const { type } of run.events({ follow: true })) if (type === "result.late") break;
  expect(await run.settled()).toEqual(before);
});
