import { createRuntime, type Plan, type Run, type RuntimeOptions, type WorkerContext } from "restitch";
import { indexedDbStore } from "restitch/indexeddb";
import { createWorkers, plan as shopping } from "../shopping/shopping.ts";

/** The shopping plan, with a last step that waits for the customer. */
const plan: Plan = {
  ...shopping,
  tasks: [...shopping.tasks, { id: "choose", title: "Ask which one", dependsOn: ["rank"] }],
};

function choose(ctx: WorkerContext): unknown {
  const jackets = ctx.inputs.rank as { name: string; price: number }[];
  if (jackets.length === 0) return ctx.skip("Nothing fits the budget.");
  return ctx.ask("jacket", {
    prompt: "Which would you like?",
    data: jackets,
    schema: { enum: jackets.map(({ name }) => name) },
  });
}

/** Starting the same plan under the same id restores it, so every load and every tab calls just this. */
export function openRun(options: Pick<RuntimeOptions, "inspect" | "onError">): Promise<Run> {
  const runtime = createRuntime({
    store: indexedDbStore("shopping"),
    workers: { ...createWorkers(), choose },
    ...options,
  });
  return runtime.start(plan, { id: "jacket" });
}

export const titles = new Map(plan.tasks.map(({ id, title }) => [id, title]));
