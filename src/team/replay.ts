import { type Plan, RestitchError, type Task } from "../index.ts";
import { type Checkpoint, checkOptions, type Given, type PlanGate, type RunOptions } from "./options.ts";
import type { TeamRunResult } from "./result.ts";
import { carryOn, execute, planningId } from "./run-team.ts";
import { findRun, type Team, withRuntime } from "./team.ts";

const start = (team: Team, plan: Plan, options: RunOptions): Promise<TeamRunResult> =>
  withRuntime(team, options.checkpoint?.store, async (runtime) =>
    execute(runtime, await runtime.start(plan, { id: options.checkpoint?.runId }), options),
  );

/** What is no object is passed on as it is, for the runtime to refuse in its own words. */
const withFrozen = (plan: Plan, frozen: boolean | undefined): Plan =>
  typeof plan === "object" && plan !== null && !Array.isArray(plan) ? { ...plan, frozen: plan.frozen ?? frozen } : plan;

/** Runs tasks in the order of their dependencies, with no coordinator. */
export async function runTasks(
  team: Team,
  tasks: Task[],
  options: RunOptions & Given & { goal?: string } = {},
): Promise<TeamRunResult> {
  checkOptions("runTasks", team, options, ["goal", "facts", "constraints", "budget"]);
  const { goal, facts, constraints, budget } = options;
  return start(team, { version: 1, goal, facts, constraints, budget, tasks }, options);
}

/** Runs exactly this graph: no coordinator, no synthesis, and no replanning unless the plan says `frozen: false`. */
export async function runFromPlan(team: Team, plan: Plan, options: RunOptions = {}): Promise<TeamRunResult> {
  checkOptions("runFromPlan", team, options);
  return start(team, withFrozen(plan, true), options);
}

/** Goes on from a checkpoint. With a plan it starts the run if there is none yet, so one call serves every boot. */
export async function restore(
  team: Team,
  options: RunOptions & PlanGate & { checkpoint: Checkpoint; plan?: Plan },
): Promise<TeamRunResult> {
  checkOptions("restore", team, options, ["plan", "onPlanReady"]);
  const { checkpoint, plan } = options;
  if (!checkpoint) throw new RestitchError("invalid_argument", "restore needs the checkpoint: { store, runId }.");
  const id = checkpoint.runId;

  return withRuntime(team, checkpoint.store, async (runtime) => {
    const stored = await findRun(runtime, id);
    if (!stored && plan !== undefined)
      return execute(runtime, await runtime.start(withFrozen(plan, true), { id }), options);
    if (!stored && (await findRun(runtime, planningId(id))))
      return carryOn(runtime, id, await runtime.restore(planningId(id)), options);
    const edited = plan === undefined ? plan : withFrozen(plan, (await stored?.plan())?.frozen);
    return execute(runtime, await runtime.restore(id, { plan: edited }), options);
  });
}
