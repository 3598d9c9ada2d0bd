import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nodeCommands } from "../../src/node/index.ts";
import { sqliteStore } from "../../src/sqlite.ts";
import { isRunning, planOf, setup, startProcess, task, tempFolder, until } from "../support/harness.ts";

const victim = (path, plan) => startProcess(new URL("victim.ts", import.meta.url), path, JSON.stringify(plan));

test("a killed run is restored without repeating a finished task or step, or paying another attempt", async () => {
  const path = join(tempFolder(), "runs.db");
  const first = victim(
    path,
    planOf([task("a"), task("b", ["a"]), task("slow", ["b"], { maxRetries: 0 }), task("end", ["slow"])]),
  );
  await first.printed("slow");
  expect(await first.kill()).toBe("SIGKILL");
  const { runtime, ran } = setup({
    store: sqliteStore(path),
    workers: { slow: (ctx) => ctx.step("draft", () => "again") },
  });
  const { outputs, spent } = await (await runtime.restore("run")).settled();
  expect(outputs).toMatchObject({ a: "a by the first", b: "b by the first", end: "end(draft by the first)" });
  expect([ran(), spent.attempts]).toEqual([["end", "slow"], 4]);
});

test("a killed runtime's program is gone before its replacement starts", async () => {
  const cwd = tempFolder();
  const script =
    'if [ -f pid ]; then ps -o stat= -p "$(cat pid)"; true; else sleep 600 & echo $! > new; mv new pid; wait; fi';
  const first = victim(join(cwd, "runs.db"), planOf([task("job", [], { cwd, command: ["sh", "-c", script] })]));
  await until(() => existsSync(join(cwd, "pid")));
  const pid = readFileSync(join(cwd, "pid"), "utf8");
  expect(isRunning(pid)).toBe(true);
  await first.kill();
  const { runtime } = setup({ store: sqliteStore(join(cwd, "runs.db")), commands: nodeCommands() });
  expect((await (await runtime.restore("run")).settled()).outputs.job).toMatch(/^\s*(Z.*)?$/);
  expect(isRunning(pid)).toBe(false);
});
