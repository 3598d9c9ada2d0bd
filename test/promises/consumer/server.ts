// The same, for what needs Node or an optional peer.
import { createRuntime } from "restitch";
import { modelCoordinator, modelWorker, writingTool } from "restitch/agents";
import { nodeCommands, readPlan } from "restitch/node";
import { traceRuns } from "restitch/otel";
import { postgresStore } from "restitch/postgres";
import { runTeam } from "restitch/team";
import * as z from "zod";
import { charge } from "./library.js";

export const tool = writingTool({ description: "Pays", inputSchema: z.object({ amount: z.number() }), effect: charge });
export const team = { workers: { coordinator: modelCoordinator(), clerk: modelWorker({ tools: { tool } }) } };
export const options = { ...team, store: postgresStore(""), commands: nodeCommands(), observe: traceRuns() };

const runtime = createRuntime(options);
export const start = async () => runtime.start(await readPlan("plan.yaml"));

export async function plan(goal: string) {
  const { tasks, agentResults, totalTokenUsage } = await runTeam(team, goal, { planOnly: true });
  return { tasks, agentResults, totalTokenUsage };
}
