import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nodeCommands } from "../../src/node/index.ts";
import { database, isRunning, planOf, refusal, setup, task, tempFolder, until } from "../support/harness.ts";

/** A folder for shell tasks to work in. `ran()` gives those that started since it was last called. */
function workshop() {
  const [cwd, connect] = [tempFolder(), database()];
  const read = (name) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8") : "");
  return {
    cwd,
    read,
    boot: () => setup({ store: connect(), commands: nodeCommands() }),
    sh: (id, dependsOn, script, more = {}) =>
      task(id, dependsOn, { cwd, command: shell(`echo ${id} >> log; ${script}`), retryDelayMs: 0, ...more }),
    ran() {
      const ids = read("log").split("\n").filter(Boolean);
      writeFileSync(join(cwd, "log"), "");
      return ids;
    },
  };
}
const shell = (script) => ["sh", "-c", script];

test("a program reads its task and inputs from stdin to the end", async () => {
  const { boot, sh } = workshop();
  const tasks = [
    sh("text", [], 'echo "$WORD"; echo', { env: { WORD: "hello" } }),
    sh("echo", ["text"], "cat", { parse: "json", input: 5 }),
  ];
  const { result } = await boot().finish(planOf(tasks, {}, { constraints: { c: 1 } }));
  expect(result.outputs.echo).toMatchObject({
    task: { id: "echo" },
    input: 5,
    inputs: { text: "hello\n" },
    item: null,
    constraints: { c: 1 },
    feedback: [],
  });
});

test("programs are refused by a runtime that was not given commands", async () => {
  await expect(setup().runtime.start(planOf([workshop().sh("a", [], "true")]))).rejects.toEqual(
    refusal("invalid_plan", /nodeCommands/),
  );
});

test.each([
  ["exits non-zero", "echo broken >&2; exit 3", {}, /code 3: broken/, 3],
  ["declares its failure", `echo '{"kind":"refused","message":"no funds"}' >&2; exit 1`, {}, /^no funds$/, 1],
  ["prints no JSON", "echo oops", { parse: "json" }, /JSON/, 3],
  ["does not make its file", "true", { produces: ["out.txt"] }, /out\.txt/, 3],
  ["has a check that prints a pass and exits 1", "true", { checks: [shell("echo 1 passed; exit 1")] }, /1 passed/, 3],
])("a program that %s fails, and blocks what follows", async (_, script, more, message, attempts) => {
  const { boot, sh, ran } = workshop();
  const { result } = await boot().finish(planOf([sh("a", [], script, more), sh("b", ["a"], "true")]));
  expect(result.tasks).toMatchObject({
    a: { status: "failed", error: { message: expect.stringMatching(message) } },
    b: { status: "blocked" },
  });
  expect(ran()).toEqual(Array(attempts).fill("a"));
});

test("a failed check is fed back to the next attempt", async () => {
  const { boot, sh, ran } = workshop();
  const checks = [shell("test -s out.txt || { echo add-a-title; exit 1; }")];
  const { result } = await boot().finish(
    planOf([sh("a", [], "grep -o 'code [0-9]: add-a-title' > out.txt; true", { checks })]),
  );
  expect([result.status, ran()]).toEqual(["completed", ["a", "a"]]);
});

test.each([
  ["spares its dependants if its files come out the same", "echo same > out.txt", ["out.txt"], ["a"]],
  ["redoes them if only its files differ", "cat > out.txt", ["out.txt"], ["a", "b"]],
  ["never spares them if it names no files", "true", undefined, ["a", "b"]],
])("a program %s", async (_, script, produces, expected) => {
  const { boot, sh, ran } = workshop();
  const { run } = await boot().finish(planOf([sh("a", ["x"], script, { produces }), sh("b", ["a"], "true")], { x: 1 }));
  ran();
  await run.correct("x", 2);
  expect([(await run.settled()).status, ran()]).toEqual(["completed", expected]);
});

test.each([
  ["changed", (path) => writeFileSync(path, "edited"), ["a"]],
  ["removed", rmSync, ["a"]],
  ["rewritten as it was", (path) => writeFileSync(path, "made\n"), []],
])("a restore hashes a produced file that was %s", async (_, change, expected) => {
  const { boot, sh, ran, cwd, read } = workshop();
  const old = boot();
  await old.finish(planOf([sh("a", [], "echo made > out.txt", { produces: ["out.txt"] }), sh("b", ["a"], "true")]));
  await old.runtime.close();
  ran();
  change(join(cwd, "out.txt"));
  const run = await boot().runtime.restore("run");
  expect([(await run.settled()).status, ran(), read("out.txt")]).toEqual(["completed", expected, "made\n"]);
  expect((await run.restoreReport())[3].findings).toEqual(expected.map(() => expect.stringContaining('"out.txt"')));
});

test("a task settles though a server that it started holds the pipe, and the server is ended", async () => {
  const { boot, sh } = workshop();
  const { result } = await boot().finish(planOf([sh("a", [], "sleep 600 & echo $!")]));
  expect([result.status, isRunning(result.outputs.a)]).toEqual(["completed", false]);
});

test("a cancel ends a program and its children", async () => {
  const { boot, sh, read } = workshop();
  const run = await boot().runtime.start(planOf([sh("a", [], "sleep 600 & echo $! > pid; wait")]));
  const pid = await until(() => read("pid"));
  expect(isRunning(pid)).toBe(true);
  await run.cancel();
  await until(() => !isRunning(pid));
});

test("a program that is a write is reconciled by its key, and undone when its input changes", async () => {
  const { boot, sh, ran, read } = workshop();
  const effect = {
    reconcile: shell(`grep -q "$RESTITCH_IDEMPOTENCY_KEY" writes && echo '{"outcome":"done","receipt":"found"}'`),
    compensate: shell('echo "$RESTITCH_WRITE_KEY" >> undone'),
  };
  const pay = sh("pay", ["x"], 'echo "$RESTITCH_IDEMPOTENCY_KEY" >> writes; exit 1', { effect });
  const { run, result } = await boot().finish(planOf([pay], { x: 1 }));
  const first = read("writes");
  expect([result.outputs, ran()]).toEqual([{ pay: "found" }, ["pay"]]);
  await run.invalidate("pay");
  expect([(await run.settled()).status, ran()]).toEqual(["completed", []]);
  await run.correct("x", 2);
  expect([(await run.settled()).status, ran(), read("undone")]).toEqual(["completed", ["pay"], first]);
  expect(new Set(read("writes").trim().split("\n")).size).toBe(2);
});

test("a program that is a write and fails with no way to reconcile waits for a person", async () => {
  const { boot, sh, ran } = workshop();
  const { result } = await boot().finish(planOf([sh("pay", [], "exit 1", { effect: {} })]));
  expect([result, ran()]).toMatchObject([{ status: "waiting", effects: [{ status: "needsPerson" }] }, ["pay"]]);
});
