import { defineEffect, type Plan, type Replanner, type WorkerContext } from "restitch";
import { testRun } from "restitch/testing";
import { rootCausesOf } from "../../src/testing/score.ts";
import { isSeenByUser, type Step } from "./trial.ts";
import { concurrency, type Ending, type World, type Write } from "./world.ts";

/** The plan and the options are the same for every kind of fault, and the budget is the default. */
export async function restitch(world: World): Promise<Ending> {
  const { steps, kind, root, witness } = world.trial;
  const stepOf = (ctx: WorkerContext): Step => steps.get(ctx.task.id) as Step;
  const publish = defineEffect({
    name: "publish",
    execute: (write: Write, { idempotencyKey }) => {
      world.write(write, idempotencyKey);
      return idempotencyKey;
    },
    reconcile: (_, { idempotencyKey }) =>
      world.has(idempotencyKey) ? { outcome: "done", receipt: idempotencyKey } : { outcome: "absent" },
    compensate: (key) => world.undo(key),
  });
  const work = (isAlternative: boolean) => async (ctx: WorkerContext) => {
    const value = await world.work(stepOf(ctx), ctx.inputs, isAlternative);
    if (stepOf(ctx).writes) await ctx.effect(publish, { task: ctx.task.id, value });
    return value;
  };

  /** The last resort, in place of a model: redo every ancestor that no check could clear. */
  const replan: Replanner = ({ failure, planVersion }) => {
    const ancestors = new Set(steps.get(failure.task)?.dependsOn);
    for (const id of ancestors) for (const each of steps.get(id)?.dependsOn ?? []) ancestors.add(each);
    const invalidate = [...ancestors].filter((id) => steps.get(id)?.hasCheck === false);
    const reason = "These ancestors have no check.";
    return invalidate.length > 0 ? { baseVersion: planVersion, reason, evidence: [failure.message], invalidate } : null;
  };

  const plan: Plan = {
    version: 1,
    facts: Object.fromEntries(Object.entries(world.facts).map(([id, value]) => [id, { value }])),
    tasks: [...steps.values()].map(({ id, dependsOn, hasCheck, hasAlternative }) => ({
      id,
      dependsOn,
      assignee: hasCheck ? "checked" : "plain",
      alternatives: hasAlternative ? ["spare"] : undefined,
    })),
  };
  const t = await testRun(plan, {
    clock: world.clock,
    concurrency,
    // Recorded tasks take many minutes, and nothing here competes for the lease.
    leaseTtlMs: 86_400_000,
    effects: [publish],
    replan,
    workers: {
      plain: work(false),
      spare: work(true),
      checked: {
        run: work(false),
        verify: (value: unknown, ctx: WorkerContext) => world.check(stepOf(ctx), ctx.inputs, value),
      },
    },
    faults: kind === "crash" ? [{ task: root, when: "after", crash: true }] : [],
  });
  let result = await t.settled();
  if (isSeenByUser(kind)) {
    world.review();
    if (kind === "corrected") await t.run.correct(root, world.facts[root]);
    else await t.run.invalidate(witness, { evidence: ["This result is wrong."], diagnose: true });
    result = await t.settled();
  }
  const rootCauses = rootCausesOf(await t.events());
  await t.close();
  return { completed: result.status === "completed", outputs: result.outputs, rootCauses };
}
