import { expect, onTestFinished, test } from "vitest";
import { checkHandoff, createRuntime, defineEffect } from "../../src/index.ts";

async function midway() {
  let now = 0;
  const clock = { now: () => now, setTimeout: () => 0, clearTimeout: () => {} };
  const ticket = defineEffect({ name: "ticket", execute: () => ({ id: 7 }) });
  const workers = {
    research: () => "x".repeat(5000),
    quote: () => 12,
    file: (ctx) => ctx.effect(ticket, null),
    brief: (ctx) => ctx.handoff(),
    approve: (ctx) => ctx.ask("go", { prompt: "Go ahead?" }),
  };
  const runtime = createRuntime({ clock, effects: [ticket], workers });
  onTestFinished(() => runtime.close());
  const run = await runtime.start({
    version: 1,
    goal: "Ship the fix",
    facts: { city: { value: "Oslo", evidence: ["message-3"] } },
    constraints: { api: "Never change the API", limit: 300 },
    tasks: [
      { id: "research" },
      { id: "quote", ttlMs: 10 },
      { id: "file" },
      { id: "brief", dependsOn: ["file"] },
      { id: "approve" },
    ],
  });
  await run.settled();
  now = 20;
  return run;
}

test("a handoff holds the goal, constraints, facts, work, expiries, writes and questions", async () => {
  const handoff = await (await midway()).handoff();
  expect(handoff).toMatchObject({
    goal: "Ship the fix",
    constraints: { api: "Never change the API", limit: 300 },
    facts: [{ id: "city", value: "Oslo", evidence: ["message-3"] }],
    unfinished: [{ id: "approve", status: "waiting" }],
    expired: ["quote"],
    writes: [{ id: "file:ticket", status: "done", receipt: { id: 7 } }],
    questions: [{ id: "approve/go" }],
    index: [],
  });
  expect(handoff.finished.find(({ id }) => id === "quote")).toEqual({ id: "quote", status: "verified" });
});

test("it fits a limit by dropping detail, and never a constraint or a status", async () => {
  const run = await midway();
  const short = await run.handoff({ maxChars: 1500 });
  expect(JSON.stringify(short).length).toBeLessThanOrEqual(1500);
  expect(short).toMatchObject({ fits: true, index: ["research"] });
  expect((await run.explain(short.index[0])).artifact.value).toHaveLength(5000);

  const tiny = await run.handoff({ maxChars: 10 });
  expect(tiny).toMatchObject({
    fits: false,
    constraints: short.constraints,
    unfinished: [{ status: "waiting" }],
    writes: [{ status: "done" }],
  });
  expect(tiny.finished).toHaveLength(4);
});

test("a worker's handoff covers what its task rests on, and depends on the constraints", async () => {
  const run = await midway();
  expect((await run.result()).outputs.brief).toMatchObject({
    finished: [{ id: "file" }],
    writes: [{ task: "file" }],
    questions: [],
  });
  await run.correct("limit", 200);
  expect((await run.settled()).outputs.brief.constraints.limit).toBe(200);
});

test("a summary passes only if it kept the constraints and statuses", async () => {
  const handoff = await (await midway()).handoff();
  const summary =
    "Goal: Ship the fix. Never change the API; spend at most 300. quote has expired. file:ticket is done. approve is waiting, and approve/go is open.";
  expect(checkHandoff(handoff, summary)).toEqual({ pass: true, issues: [] });
  const issuesWith = (from, to) => checkHandoff(handoff, summary.replace(from, to)).issues;
  expect(issuesWith("Never change", "Try not to change")).toEqual([expect.stringContaining('"api"')]);
  expect(issuesWith("300", "3000")).toEqual([expect.stringContaining('"limit"')]);
  expect(issuesWith("is waiting", "is finished")).toEqual(['It does not say that "approve" is waiting.']);
});
