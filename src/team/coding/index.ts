export type { AgentRequest, CodingAgent } from "./agents.ts";
export type { TeamConfig } from "./config.ts";
export { importPlan } from "./import-plan.ts";
export { type CodingTeam, type CodingTeamOptions, codingTeam, type TeamResult } from "./team.ts";
