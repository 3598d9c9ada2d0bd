import { expect, test } from "vitest";
import { indexedDbStore } from "../../src/indexeddb.ts";
import { statelyInspector } from "../../src/inspect/index.ts";
import { nodeCommands } from "../../src/node/index.ts";
import { traceRuns } from "../../src/otel.ts";
import { postgresStore } from "../../src/postgres.ts";
import { sqliteStore } from "../../src/sqlite.ts";
import { plan, project } from "../cli/project.ts";
import { planOf, refusal, setup, task } from "../support/harness.ts";

test.each([sqliteStore, postgresStore, indexedDbStore])("%o refuses an unset or empty variable", (open) => {
  for (const place of [undefined, "", { path: "runs.db" }])
    expect(() => open(place)).toThrow(refusal("invalid_argument"));
});

test("the inspector, the tracer and the commands refuse a misspelt option", () => {
  expect(() => nodeCommands({ secret: {} })).toThrow(refusal("invalid_argument", /Did you mean "secrets"/));
  expect(() => statelyInspector({ URL: "/mine" })).toThrow(refusal("invalid_argument", /Did you mean "url"/));
  expect(() => traceRuns({ trace: {} })).toThrow(refusal("invalid_argument", /Did you mean "tracer"/));
});

test("a correction or an answer must be given, though it may be null", async () => {
  const { run, result } = await setup().finish(planOf([task("a", ["x", "y"])], { x: 1, y: undefined }));
  const [{ id }] = result.questions;
  await expect(run.correct("x", undefined)).rejects.toEqual(refusal("invalid_value", /is undefined/));
  await expect(run.answer(id, undefined)).rejects.toEqual(refusal("invalid_value", /is undefined/));
  await run.answer(id, null);
  expect((await run.settled()).outputs).toEqual({ a: "a(1,)" });
});

test("the CLI's own database stays out of git", async () => {
  const { cli, shell } = project({ "plan.json": plan([{ id: "a", command: ["true"] }]) });
  expect((await cli("run", "plan.json")).code).toBe(0);
  expect((await shell("ls .restitch/runs.db && git init -q && git status --porcelain -uall")).stdout).toBe(
    ".restitch/runs.db\n?? calls.txt\n?? plan.json\n",
  );
});
