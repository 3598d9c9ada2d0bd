import { type Plan, RestitchError, type Task } from "../index.ts";
import { type Checkpoint, checkOptions, type Given, type PlanGate, type RunOptions } from "./options.ts";
import type { TeamRunResult } from "./result.ts";
import { carryOn, execute, planningId } from "./run-team.ts";
import { findRun, isSynthesis, type Team, withRuntime } from "./team.ts";

const start = (team: Team, plan: Plan, options: RunOptions): Promise<TeamRunResult> =>
  withRuntime(team, options.checkpoint?.store, async (runtime) =>
    execute(runtime, await runtime.start(plan, { id: options.checkpoint?.runId }), options),
  );

/** What is no object is passed on as it is, for the runtime to refuse in its own words. */
const withFrozen = (plan: Plan, frozen: boolean | undefined): Plan =>
  typeof plan === "object" && plan !== null && !Array.isArray(plan) ? { ...plan, frozen: plan.frozen ?? frozen } : plan;

/** A result's plan leaves the synthesis out, so an edit of it would otherwise remove the final answer. */
function withSynthesis(plan: Plan, current: Plan): Plan {
  const synthesis = current.tasks.find(isSynthesis);
  if (!synthesis || !Array.isArray(plan.tasks) || plan.tasks.some((task) => !task || isSynthesis(task))) return plan;
  const [before, after] = [new Set(current.tasks.map(({ id }) => id)), new Set(plan.tasks.map(({ id }) => id))];
  const dependsOn = [
    ...(synthesis.dependsOn ?? []).filter((id) => after.has(id)),
    ...[...after].filter((id) => !before.has(id)),
  ];
  return { ...plan, tasks: [...plan.tasks, { ...synthesis, dependsOn }] };
}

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
      return carryOn(team, runtime, id, await runtime.restore(planningId(id)), options);
    const current = await stored?.plan();
    const edited = plan && current ? withSynthesis(withFrozen(plan, current.frozen), current) : plan;
    return execute(runtime, await runtime.restore(id, { plan: edited }), options);
  });
}
