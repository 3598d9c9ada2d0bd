import { expect, test } from "vitest";
import { node } from "./support.ts";

test("the research example corrects its report for fewer tokens than a fresh run", async () => {
  const { code, stdout, stderr } = await node(["examples/research/main.ts", "--loopback"]);
  expect([code, stderr]).toEqual([0, ""]);
  const [before, after] = stdout.split("Correction:");
  // Only the critic's second round brings the drawback in.
  expect(before).toContain("[noise-2022]");
  expect(before).not.toContain("[tariff-2024]");
  expect(after).toContain("[tariff-2024]");
  expect(/^Kept: .*/m.exec(after)[0].match(/read\[/g)).toHaveLength(6);
  const [correction, fresh] = Array.from(after.matchAll(/^Tokens .* (\d+)$/gm), ([, count]) => Number(count));
  expect(correction).toBeGreaterThan(0);
  expect(correction).toBeLessThan(fresh);
}, 180_000);

test("without a model it says what to set", async () => {
  const { code, stdout, stderr } = await node(["examples/research/main.ts"]);
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/RESTITCH_MODEL.*\n.*--loopback/);
}, 180_000);
