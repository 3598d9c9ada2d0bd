// Runs a team on a copy of project/. With --real it starts the vendors' own CLIs, and without it their stand-ins.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createRuntime } from "restitch";
import { codingTeam, type TeamConfig } from "restitch/coding";
import { readPlan } from "restitch/node";
import { sqliteStore } from "restitch/sqlite";
import { script } from "./stand-ins/script.ts";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const home = mkdtempSync(join(tmpdir(), "restitch-coding-team-"));
const repo = join(home, "shop");
const git = (...args: string[]): string => execFileSync("git", args, { cwd: repo, encoding: "utf8" });

cpSync(here("project"), repo, { recursive: true });
git("init", "--quiet", "--initial-branch=main");
git("add", "--all");
git(
  "-c",
  "user.name=Shop",
  "-c",
  "user.email=shop@localhost",
  "commit",
  "--quiet",
  "--no-gpg-sign",
  "-m",
  "Open the shop",
);

const config = (await readPlan(here("restitch.team.yaml"))) as unknown as TeamConfig;
if (!process.argv.includes("--real")) {
  const env = { STAND_IN_SCRIPT: join(home, "script.json"), STAND_IN_LOG: join(home, "calls.jsonl") };
  writeFileSync(env.STAND_IN_SCRIPT, JSON.stringify(script));
  for (const vendor of ["claude", "codex", "gemini", "opencode"]) {
    const command = [process.execPath, here("stand-ins/agent.mjs"), vendor];
    config.vendors = { ...config.vendors, [vendor]: { ...config.vendors?.[vendor], command, env } };
  }
}

const team = await codingTeam({ repo, config });
const runtime = createRuntime({ store: sqliteStore(join(home, "runs.db")), ...team.options });
try {
  const run = await team.start(runtime, await readPlan(here("plan.yaml")), { id: "cart" });
  const result = await team.follow(run, {
    onRecord(task, { round, stage, verdict, issues }) {
      if (verdict)
        console.log(`${task}, round ${round}: ${stage} ${verdict} ${issues[0]?.split("\n")[0] ?? ""}`.trim());
    },
  });
  console.log(
    `\n${result.status}. ${result.team.message}\n\n${git("log", "--oneline")}\nReports: ${result.team.folder}`,
  );
  process.exitCode = result.status === "completed" ? 0 : 1;
} finally {
  await runtime.close();
}
