import { onTestFinished } from "vitest";
import { defineEffect, type JournalEvent, type Plan, type Task, TaskFailure } from "../../src/index.ts";
import { type TestOptions, type TestRun, testRun } from "../../src/testing/index.ts";

export const planOf = (tasks: Task[], rest: Partial<Plan> = {}): Plan => ({ version: 1, ...rest, tasks });

/** Starts a run that is closed with the test. A task without a worker of its own gives its id and inputs. */
export async function start(plan: Plan, options: TestOptions = {}) {
  const workers = { default: (ctx) => ({ [ctx.task.id]: ctx.inputs }), ...options.workers };
  const t = await testRun(plan, { ...options, workers });
  onTestFinished(t.close);
  return t;
}

export const failing =
  (kind, message = "It broke.", options = {}) =>
  () => {
    throw new TaskFailure(kind, message, options);
  };

export const ran = (t: TestRun) => t.calls.map((call) => call.task);

export async function eventsOf<T extends JournalEvent["type"]>(t: TestRun, type: T) {
  return (await t.events()).filter((event) => event.type === type) as Extract<JournalEvent, { type: T }>[];
}

export const decisions = async (t: TestRun, task: string) =>
  (await eventsOf(t, "recovery.decided")).filter((event) => event.task === task).map((event) => event.action);

export const counted = async (t: TestRun) => (await eventsOf(t, "budget.counted")).map((event) => event.counter);

export const whyStopped = async (t: TestRun, task: string) => (await t.run.explain(task)).decision?.reason;

/** A service that takes every request as a new write, so that only the ledger can prevent a repeat. */
export function ticketService() {
  const live = new Map();
  const log = [];
  const effect = defineEffect({
    name: "ticket",
    execute(args, { idempotencyKey }) {
      const id = log.push(["open", args]);
      live.set(id, { args, idempotencyKey });
      return { id };
    },
    reconcile(_, { idempotencyKey }) {
      const [id] = [...live].find(([, ticket]) => ticket.idempotencyKey === idempotencyKey) ?? [];
      return id ? { outcome: "done", receipt: { id } } : { outcome: "absent" };
    },
    compensate({ id }, { args }) {
      log.push(["close", args]);
      live.delete(id);
    },
  });
  return { effect, log, read: () => [...live.values()].map((ticket) => ticket.args) };
}
