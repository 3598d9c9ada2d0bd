import * as z from "zod";
import { createRuntime, type Plan, RestitchError } from "../index.ts";

/** Models write null for what they leave out. */
export const optional = <T extends z.ZodType>(schema: T) => schema.nullish().transform((value) => value ?? undefined);

const text = z.string().trim().min(1);

/** All that a model may say of a task. Programs, budgets and retries are a person's to set. */
export const draftTask = z.object({
  id: text,
  title: text,
  description: text.describe("Complete instructions. The agent sees these and the results that it depends on."),
  assignee: text.describe("The name of an agent."),
  dependsOn: optional(z.array(text)).describe("The ids of the tasks and facts whose values it needs."),
  memoryScope: optional(z.enum(["dependencies", "all"])).describe('"all" also shows it what those depend on.'),
  acceptance: optional(z.array(text)).describe("What its result must satisfy."),
  review: optional(z.object({ assignee: text })).describe("The reviewer that judges its result."),
});

/** What the runtime would say against a plan's graph, with workers of these names. */
export async function objectionTo(plan: Plan, workers: readonly string[]): Promise<string | undefined> {
  const runtime = createRuntime({ workers: Object.fromEntries(workers.map((name) => [name, () => null])) });
  const tasks = plan.tasks.map(({ id, dependsOn, forEach, assignee }) => ({ id, dependsOn, forEach, assignee }));
  try {
    runtime.validate({ ...plan, tasks });
    return undefined;
  } catch (error) {
    if (error instanceof RestitchError) return error.message;
    throw error;
  } finally {
    await runtime.close();
  }
}
