import {
  createRuntime,
  type Plan,
  RestitchError,
  type Run,
  type Runtime,
  type RuntimeOptions,
  type Store,
  type Task,
  type Worker,
} from "../index.ts";

/** The name of the worker that plans, and the id of the task in which it combines the results. */
export const coordinator = "coordinator";

/** The options of a runtime, as in a config file. Its workers are the agents, and the one named "coordinator" plans. */
export interface Team extends RuntimeOptions {
  /** A coordinator assigns tasks by `description`, and names a worker with `reviews` only as a reviewer. */
  workers: Record<string, Worker & { description?: string; reviews?: boolean }>;
}

/** The `ctx.input` of a coordinator. For "plan" it returns tasks, and for "synthesize" the answer to the goal. */
export type CoordinatorInput =
  | {
      job: "plan";
      /** Descriptions by name. */
      agents: Record<string, string>;
      reviewers: Record<string, string>;
      facts: NonNullable<Plan["facts"]>;
    }
  | { job: "synthesize" };

export const isSynthesis = ({ id, assignee }: Task): boolean => id === coordinator && assignee === coordinator;

/** Whether `allow` lets a planner use a worker, and all of its effects. */
function isAllowed({ workers, allow = {} }: Team, name: string): boolean {
  const worker = workers[name];
  const effects = typeof worker === "object" ? (worker.effects ?? []) : [];
  return (
    (allow.workers?.includes(name) ?? true) && effects.every((effect) => allow.effects?.includes(effect.name) ?? true)
  );
}

/** Why `allow` rules out a coordinator's tasks. A coordinator need not have kept to the roster that it was shown. */
export function breachIn(team: Team, tasks: Task[]): string | undefined {
  for (const { id, command, assignee, review, alternatives = [] } of tasks) {
    const author = command ? undefined : (assignee ?? (Object.hasOwn(team.workers, id) ? id : "default"));
    const barred = [author, review?.assignee, ...alternatives].find((name) => name && !isAllowed(team, name));
    if (barred) return `Task "${id}" uses the worker "${barred}", which \`allow\` rules out.`;
  }
  return undefined;
}

export function rosterOf(team: Team): Record<"agents" | "reviewers", Record<string, string>> {
  const members = Object.entries(team.workers).filter(([name]) => name !== coordinator && isAllowed(team, name));
  const described = (reviews: boolean): Record<string, string> =>
    Object.fromEntries(
      members
        .filter(([, worker]) => Boolean(worker.reviews) === reviews)
        .map(([name, { description = "" }]) => [name, description]),
    );
  return { agents: described(false), reviewers: described(true) };
}

/** Lends a runtime for one call. The store is the caller's, and stays open. */
export async function withRuntime<T>(
  team: Team,
  given: Store | undefined,
  use: (runtime: Runtime) => Promise<T>,
): Promise<T> {
  if (typeof team?.workers !== "object" || team.workers === null)
    throw new RestitchError("invalid_config", "A team needs `workers`: its agents by name.");
  const store = given ?? team.store;
  const runtime = createRuntime({ ...team, store: store && keptOpen(store) });
  try {
    return await use(runtime);
  } finally {
    await runtime.close();
  }
}

const keptOpen = (store: Store): Store =>
  new Proxy({} as Store, {
    has: (_, key) => key in store,
    get(_, key) {
      if (key === "close") return async () => {};
      const value: unknown = Reflect.get(store, key);
      return typeof value === "function" ? value.bind(store) : value;
    },
  });

export const findRun = (runtime: Runtime, id: string): Promise<Run | undefined> =>
  runtime.open(id).catch((error: unknown) => {
    if (error instanceof RestitchError && error.code === "unknown_run") return undefined;
    throw error;
  });
