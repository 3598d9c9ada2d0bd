import { type Plan, RestitchError } from "../index.ts";
import type { TeamRunResult } from "./result.ts";

/** Fields come in one order, so that two files differ only where their plans do. */
function freeze({ plan: { goal, facts, constraints, budget }, tasks: records }: TeamRunResult): Plan {
  const tasks = records.map(({ status: _, error: __, metrics: ___, ...task }) => {
    const { id, title = id, description, assignee, dependsOn, ...rest } = task;
    const others = Object.entries(rest).sort(([a], [b]) => (a < b ? -1 : 1));
    return { id, title, description, assignee, dependsOn, ...Object.fromEntries(others) };
  });
  return JSON.parse(JSON.stringify({ version: 1, goal, frozen: true, facts, constraints, budget, tasks }));
}

/** Freezes a preview as plain JSON: the graph and how it runs, with no result, status or metric. */
export function createPlanArtifact(preview: TeamRunResult): Plan {
  if (preview?.planOnly !== true) {
    const remedy = preview?.run
      ? "This plan has run: use exportExecutedPlan for the plan that it ended with."
      : (preview?.error ?? "Call runTeam with { planOnly: true } first.");
    throw new RestitchError("invalid_argument", `createPlanArtifact takes only a plan-only result. ${remedy}`);
  }
  const bare = preview.tasks.find(({ description }) => !description?.trim());
  if (bare)
    throw new RestitchError("invalid_plan", `Task "${bare.id}" has no description. Every frozen task needs one.`);
  return freeze(preview);
}

/** The plan that a run ended with, after its patches and corrections, frozen for `runFromPlan`. */
export function exportExecutedPlan(result: TeamRunResult): Plan {
  if (result?.run) return freeze(result);
  throw new RestitchError(
    "invalid_argument",
    "exportExecutedPlan takes the result of a plan that has run. For a preview, use createPlanArtifact.",
  );
}
