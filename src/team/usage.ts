import type { Run, Task } from "../index.ts";

export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
}

export const total = (usages: Iterable<TokenUsage>): TokenUsage =>
  [...usages].reduce(
    (sum, each) => ({
      inputTokens: sum.inputTokens + each.inputTokens,
      outputTokens: sum.outputTokens + each.outputTokens,
    }),
    { inputTokens: 0, outputTokens: 0 },
  );

/** What a run's journal shows of who did the work. */
export interface Activity {
  /** The worker that last started each task. */
  workers: Map<string, string>;
  calls: { task: string; agent: string; usage: TokenUsage }[];
}

function usageIn(value: unknown): TokenUsage | undefined {
  const { inputTokens, outputTokens } = (value as { tokenUsage?: Partial<TokenUsage> } | null)?.tokenUsage ?? {};
  return typeof inputTokens === "number" && typeof outputTokens === "number"
    ? { inputTokens, outputTokens }
    : undefined;
}

/** Counts each step whose value has a `tokenUsage`. Reading the journal makes the count hold across restores. */
export async function activityOf(run: Run): Promise<Activity> {
  const activity: Activity = { workers: new Map(), calls: [] };
  const usages = new Map<string, TokenUsage>();
  const reviewers = new Map<string, string | undefined>();
  const acting = new Map<string, string | undefined>();
  const define = ({ id, review }: Task): void => void reviewers.set(id, review?.assignee);

  for await (const event of run.events()) {
    if (event.type === "run.created") event.plan.tasks.forEach(define);
    else if (event.type === "graph.changed") {
      for (const node of event.put) if (node.kind === "task") define(node.task);
    } else if (event.type === "value.stored") {
      const usage = usageIn(event.value);
      if (usage) usages.set(event.hash, usage);
    } else if (event.type === "task.started") {
      acting.set(event.task, event.worker);
      if (event.worker !== undefined) activity.workers.set(event.task, event.worker);
    } else if (event.type === "attempt.started") {
      const checker = reviewers.get(event.task) ?? activity.workers.get(event.task);
      acting.set(event.task, { check: checker, diagnose: "judge", replan: "replanner" }[event.kind]);
    } else if (event.type === "task.stepped") {
      const usage = usages.get(event.hash);
      if (usage) activity.calls.push({ task: event.task, agent: acting.get(event.task) ?? event.task, usage });
    }
  }
  return activity;
}
