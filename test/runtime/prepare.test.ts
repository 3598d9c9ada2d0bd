import { expect, onTestFinished, test } from "vitest";
import { createRuntime, memoryStore } from "../../src/index.ts";

test("a worker that refuses to run is never dispatched, whichever way the run is taken up", async () => {
  const store = memoryStore();
  const open = (hasKey) => {
    const prepare = () => (hasKey ? undefined : Promise.reject(new Error("Set the key.")));
    const runtime = createRuntime({ store, workers: { b: { prepare, run: (ctx) => ctx.inputs.a } } });
    onTestFinished(() => runtime.close());
    return runtime;
  };
  const plan = { version: 1, facts: { a: { value: 1 } }, tasks: [{ id: "b", dependsOn: ["a"] }] };
  await expect(open(false).start(plan, { id: "r" })).rejects.toThrow("Set the key.");
  const first = open(true);
  await (await first.start(plan, { id: "r" })).settled();
  await first.close();

  const run = await open(false).open("r");
  await run.correct("a", 2);
  expect(await run.result()).toMatchObject({ status: "running", tasks: { b: { status: "pending", attempts: 1 } } });
  expect((await (await open(true).restore("r")).settled()).outputs).toEqual({ b: 2 });
});

test("a cancel in the inbox is applied by a restore whose workers refuse to run", async () => {
  const store = memoryStore();
  const first = createRuntime({ store, workers: { a: (ctx) => ctx.ask("ok", { prompt: "?" }) } });
  await (await first.start({ version: 1, tasks: [{ id: "a" }] }, { id: "r" })).settled();
  await first.close();
  await store.post("r", { id: "m", data: JSON.stringify({ type: "cancel" }) });

  const second = createRuntime({
    store,
    workers: { a: { prepare: () => Promise.reject(new Error("No key.")), run: () => 1 } },
  });
  onTestFinished(() => second.close());
  expect((await (await second.restore("r")).settled()).status).toBe("cancelled");
});
