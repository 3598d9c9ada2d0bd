import { expect, test } from "vitest";
import { hashOf } from "../../machines/model/hash.ts";
import { sha256Hex as inBrowser } from "../../machines/model/sha256.ts";
import { sha256Hex as inNode } from "../../src/node/sha256.ts";

test("a value has the same hash in Node as in a browser", () => {
  const texts = ["", "预算 😀", JSON.stringify("\ud800"), "x".repeat(100_000)];
  expect(texts.map(inNode)).toEqual(texts.map(inBrowser));
  expect(hashOf(null)).toBe("74234e98afe7498fb5daf1f36ac2d78a");
});
