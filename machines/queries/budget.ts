import { goalOf, type Task } from "../model/plan.ts";
import type { RunState } from "../model/state.ts";

const defaultAttemptsPerGoal = 3;
const defaultReplans = 2;

export const attemptsUsed = (state: RunState, task: Task): number => state.goals.get(goalOf(task))?.used ?? 0;

export function attemptsLeft(state: RunState, task: Task): number {
  const byDefault = state.run.head.budget?.attemptsPerGoal ?? defaultAttemptsPerGoal;
  const allowed = task.maxRetries === undefined ? byDefault : task.maxRetries + 1;
  return allowed + (state.goals.get(goalOf(task))?.extra ?? 0) - attemptsUsed(state, task);
}

export const replansLeft = ({ run }: RunState): number =>
  (run.head.budget?.replans ?? defaultReplans) - run.spent.replans;

export const tasksLeft = ({ run }: RunState): number =>
  (run.head.budget?.tasks ?? Number.POSITIVE_INFINITY) - run.spent.tasks;

/** When the lineage's working time runs out, if it is limited and running. */
export function timeRunsOutAt({ run }: RunState): number | undefined {
  const limit = run.head.budget?.maxDurationMs;
  if (limit === undefined || run.activeSince === undefined) return undefined;
  return run.activeSince + limit - run.spent.durationMs;
}

/** Why no new work may be paid for, if the cost or the time is used up. */
export function exhaustion(state: RunState, now: number): string | undefined {
  const { head, spent, activeSince = now } = state.run;
  const { cost, maxDurationMs } = head.budget ?? {};
  if (cost !== undefined && spent.cost > 0 && spent.cost >= cost) return `The cost budget of ${cost} is used up.`;
  const isLate = maxDurationMs !== undefined && spent.durationMs + now - activeSince >= maxDurationMs;
  return isLate ? `The time budget of ${maxDurationMs} ms is used up.` : undefined;
}

/** The tasks that failed for want of budget, and that a new budget therefore reopens. */
export function starvedTasks(state: RunState, now: number): string[] {
  const spent = exhaustion(state, now);
  return [...state.graph.nodes.keys()].filter((id) => {
    const { status, context } = state.node(id);
    const wasCutShort = spent !== undefined && context.decision?.reason === spent;
    return status === "failed" && (context.failure?.kind === "budget" || wasCutShort);
  });
}

/** How often one task may have its inputs refreshed before it fails as `expired`. */
export const maxRefreshes = 3;
