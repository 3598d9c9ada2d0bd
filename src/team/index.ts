export { createPlanArtifact, exportExecutedPlan } from "./artifact.ts";
export type { RunTeamOptions } from "./options.ts";
export { restore, runFromPlan, runTasks } from "./replay.ts";
export type { AgentResult, TaskRecord, TeamRunResult } from "./result.ts";
export { runTeam } from "./run-team.ts";
export type { CoordinatorInput, Team } from "./team.ts";
export type { TokenUsage } from "./usage.ts";
