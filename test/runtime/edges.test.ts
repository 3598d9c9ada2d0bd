import fc from "fast-check";
import { expect, test } from "vitest";
import { Edges } from "../../machines/model/edges.ts";

test("a node's edges behave as a Set does, however few or many they are", () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("add", "add", "delete"), fc.nat(20).map(String)), { size: "large" });
  const holds = (changes) => {
    const [edges, model] = [new Edges(), new Set()];
    for (const [change, end] of changes) {
      edges[change]("a", end);
      model[change](end);
      expect([...edges.from("a")]).toEqual([...model]);
    }
    expect([...edges.from("b")]).toEqual([]);
  };
  fc.assert(fc.property(steps, holds), { seed: 1, numRuns: 30 });
});
