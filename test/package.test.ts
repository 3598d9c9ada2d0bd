import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";

const root = fileURLToPath(new URL("..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "restitch-package-"));
const source = join(folder, "source");
const timeout = 600_000;

// `npm test` passes on where the checkout is, which an install elsewhere must not inherit.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local_prefix)|GIT_(DIR|INDEX|WORK))/.test(name),
  ),
);
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env, timeout })).stdout;

// Packing builds, so it happens in a copy. Other tests are running the checkout's own build.
beforeAll(async () => {
  const files = await run(root, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0")) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(source, file));
  }
  const settings = ["user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false"];
  await run(source, "git", "init");
  await run(source, "git", "add", ".");
  await run(source, "git", ...settings.flatMap((setting) => ["-c", setting]), "commit", "-qm", "Copy");
});

afterAll(() => rmSync(folder, { recursive: true, force: true }));

const program = `
import { createRuntime } from "restitch";
import { nodeCommands, readPlan } from "restitch/node";
import { sqliteStore } from "restitch/sqlite";
const runtime = createRuntime({ store: sqliteStore("library.db"), commands: nodeCommands() });
const run = await runtime.start(await readPlan("plan.yaml"));
console.log(JSON.stringify(await run.settled()));
await runtime.close();`;

async function expectToWork(name, ...installArgs) {
  const app = join(folder, name);
  mkdirSync(app);
  writeFileSync(join(app, "package.json"), '{"private": true, "type": "module"}');
  writeFileSync(join(app, "plan.yaml"), 'version: 1\ntasks:\n  - {id: sum, command: [node, -p, "1 + 2"], parse: json}');
  writeFileSync(join(app, "main.js"), program);
  await run(app, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...installArgs);

  const completed = { status: "completed", outputs: { sum: 3 } };
  const bin = join(app, "node_modules/.bin/restitch");
  expect(JSON.parse(await run(app, bin, "run", "plan.yaml", "--json"))).toMatchObject(completed);
  expect(JSON.parse(await run(app, process.execPath, "main.js"))).toMatchObject(completed);
}

test("from a tarball, with no install scripts, the CLI and the library run a plan", { timeout }, async () => {
  symlinkSync(join(root, "node_modules"), join(source, "node_modules"));
  const printed = await run(source, "npm", "pack", "--silent", "--pack-destination", folder);
  await expectToWork("from-tarball", "--ignore-scripts", join(folder, printed.trim().split("\n").at(-1)));
});

test("from a git URL, the CLI and the library run a plan", { timeout }, async () => {
  await expectToWork("from-git", `git+${pathToFileURL(source)}`);
});
