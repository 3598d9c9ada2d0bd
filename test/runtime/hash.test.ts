import { afterEach, expect, test, vi } from "vitest";

afterEach(() => vi.restoreAllMocks());

test("a value has the same hash with Node's SHA-256 as with the one that browsers use", async () => {
  const values = [null, "", "预算 😀", "\ud800", { b: [1.5, true], a: "x".repeat(100_000) }];
  const inNode = await import("../../machines/model/hash.ts");
  const hashes = values.map(inNode.hashOf);
  expect(hashes[0]).toBe("74234e98afe7498fb5daf1f36ac2d78a");

  vi.resetModules();
  const builtin = vi.spyOn(process, "getBuiltinModule").mockReturnValue(undefined);
  const inBrowser = await import("../../machines/model/hash.ts");
  expect(builtin).toHaveBeenCalledWith("crypto");
  expect(values.map(inBrowser.hashOf)).toEqual(hashes);
});
