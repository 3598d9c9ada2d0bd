import type { Json, Plan, Run, RunResult, Status, Task } from "../index.ts";
import type { RunOptions } from "./options.ts";
import { isSynthesis } from "./team.ts";
import { activityOf, type TokenUsage, total } from "./usage.ts";

export interface TaskRecord extends Task {
  status: Status;
  error?: { kind: string; message: string };
  /** Absent until the task has been started. */
  metrics?: { attempts: number; tokenUsage: TokenUsage };
}

export interface AgentResult {
  /** Whether every task that it worked on is verified or skipped. */
  success: boolean;
  /** The output of its last task in the plan. */
  output?: Json;
  tokenUsage: TokenUsage;
}

export interface TeamRunResult {
  success: boolean;
  /** Set on a preview that was made and not rejected. */
  planOnly?: true;
  /** Why there is no success. */
  error?: string;
  tasks: TaskRecord[];
  /** The values of the verified tasks, by id. */
  outputs: Record<string, Json>;
  /** By worker. The synthesis is the output of "coordinator". */
  agentResults: Record<string, AgentResult>;
  totalTokenUsage: TokenUsage;
  /** The plan as it was previewed, or as the run ended with it. It has no synthesis task. */
  plan: Plan;
  /** The runtime's own result, with questions, writes and spend. Absent if the plan was not run. */
  run?: RunResult;
}

/** Waits for a run to come to rest, and cancels it if the caller aborts. */
export async function settle(run: Run, { signal, onRun }: RunOptions): Promise<RunResult> {
  onRun?.(run);
  try {
    return await run.settled({ signal });
  } catch (error) {
    if (!signal?.aborted) throw error;
    await run.cancel({ reason: "The caller aborted the run." });
    return run.settled();
  }
}

function whyNot({ status, tasks, questions }: RunResult): string {
  if (status === "cancelled") return "The run was cancelled.";
  if (status === "waiting") return `The run waits for a person. ${questions[0]?.prompt ?? "A write is in doubt."}`;
  const [id, task] = Object.entries(tasks).find(([, each]) => each.status === "failed") ?? [];
  return task?.error ? `Task "${id}" failed: ${task.error.message}` : `The run is ${status}.`;
}

/** The result of a run, with the tokens of the run that planned it. */
export async function resultOf(run: Run, result: RunResult, planning?: Run): Promise<TeamRunResult> {
  const { tasks: everyTask, ...head } = await run.plan();
  const { workers, calls: own } = await activityOf(run);
  // A replay may share its id with a preview, whose tokens are not its own.
  const synthesis = everyTask.find(isSynthesis);
  const calls = [...(planning && synthesis ? (await activityOf(planning)).calls : []), ...own];
  const spentBy = (field: "task" | "agent"): Map<string, TokenUsage> => {
    const sums = new Map<string, TokenUsage>();
    for (const call of calls) sums.set(call[field], total([sums.get(call[field]) ?? total([]), call.usage]));
    return sums;
  };

  const agents = new Map<string, AgentResult>();
  for (const [name, tokenUsage] of spentBy("agent")) agents.set(name, { success: true, tokenUsage });
  for (const [id, { status }] of Object.entries(result.tasks)) {
    const name = workers.get(id);
    if (name === undefined) continue;
    const agent = agents.get(name) ?? { success: true, tokenUsage: total([]) };
    agent.success &&= status === "verified" || status === "skipped";
    agents.set(name, agent);
  }
  for (const { id } of everyTask) {
    const name = workers.get(id);
    const agent = name === undefined ? undefined : agents.get(name);
    if (agent && Object.hasOwn(result.outputs, id)) agent.output = result.outputs[id];
  }

  const plan = { ...head, tasks: everyTask.filter((task) => !isSynthesis(task)) };
  const byTask = spentBy("task");
  const tasks = plan.tasks.map((task): TaskRecord => {
    const { status = "pending", attempts = 0, error } = result.tasks[task.id] ?? {};
    const metrics = { attempts, tokenUsage: byTask.get(task.id) ?? total([]) };
    return { ...task, status, ...(error && { error }), ...(attempts > 0 && { metrics }) };
  });
  const success = result.status === "completed";
  return {
    success,
    ...(!success && { error: whyNot(result) }),
    tasks,
    outputs: Object.fromEntries(Object.entries(result.outputs).filter(([id]) => id !== synthesis?.id)),
    agentResults: Object.fromEntries(agents),
    totalTokenUsage: total(calls.map(({ usage }) => usage)),
    plan,
    run: result,
  };
}
