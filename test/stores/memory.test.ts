import { expect, test } from "vitest";
import { memoryStore } from "../../persistence/memory.ts";
import { storeContract } from "./contract.ts";
import { begin, newRun } from "./samples.ts";

storeContract(async () => {
  const store = memoryStore();
  return () => store;
});

test("leases expire by the injected clock", async () => {
  let now = 1000;
  const store = memoryStore({ clock: { now: () => now } });
  await begin(store, "a", 50);
  now = 1049;
  expect(await store.acquire("a", 50)).toMatchObject({ outcome: "held" });
  now = 1050;
  expect(await store.acquire("a", 50)).toMatchObject({ lease: { token: 2, lapsedToken: 1 } });
});

test("one user's close leaves another's watch running", async () => {
  const store = memoryStore();
  const heard = [];
  store.watch((runId) => heard.push(runId));
  await store.close();
  await store.create(newRun("a"));
  expect(heard).toEqual(["a"]);
});
