import * as z from "zod/mini";
import type { Awaitable } from "../../actors/work/worker.ts";
import { RestitchError } from "../../machines/model/errors.ts";
import type { RunStatus } from "../../machines/model/events.ts";
import { runStatuses } from "../../machines/model/format.ts";
import type { Json } from "../../machines/model/json.ts";
import type { Plan } from "../../machines/model/plan.ts";
import { conform, name, strings } from "../../machines/model/schema.ts";
import { didYouMean, quote } from "../../machines/model/suggest.ts";
import { type ScenarioReport, score } from "./score.ts";
import { Rig, type TestOptions, type TestRun } from "./test-run.ts";

/** What is true of a scenario, whatever the runtime makes of it. */
export interface Truth {
  /** The node where the trouble really arises. Leave it out if no node is at fault. */
  rootCause?: string;
  /** Tasks whose first result must go. */
  discard?: string[];
  /** Tasks whose first result may be kept. By default, all the others. */
  keep?: string[];
  /** The writes that should stand outside at the end, in any order, and how to read those that do. */
  outside?: { read(): Awaitable<readonly unknown[]>; writes: Json[] };
  /** "completed" by default. */
  status?: RunStatus;
  /** The values that these tasks should end with. */
  outputs?: Record<string, Json>;
  /** Whether the goal can still be reached. By default, whether the expected status is "completed". */
  recoverable?: boolean;
}

export interface Scenario extends TestOptions {
  name: string;
  plan: Plan;
  /** What people and the world do once the run has started. Afterwards the run is left to settle. */
  act?(test: TestRun): Awaitable<unknown>;
  expect: Truth;
}

const maybe = z.optional;
const scenarioSchema = z.looseObject({
  name,
  act: maybe(z.function()),
  expect: z.strictObject({
    rootCause: maybe(name),
    discard: maybe(strings),
    keep: maybe(strings),
    outside: maybe(z.strictObject({ read: z.function(), writes: z.array(z.unknown()) })),
    status: maybe(z.enum(runStatuses)),
    outputs: maybe(z.record(z.string(), z.unknown())),
    recoverable: maybe(z.boolean()),
  } satisfies Record<keyof Truth, z.ZodMiniType>),
});

/** Runs a plan through its faults, and compares the recovery with the truth. A poor recovery is reported, not thrown. */
export async function runScenario(scenario: Scenario): Promise<ScenarioReport> {
  conform(scenarioSchema, scenario, "scenario", "invalid_argument");
  const { name, plan, act, expect: truth, ...options } = scenario;
  const rig = await new Rig(options).start(plan);
  try {
    await act?.(rig);
    const result = await rig.settled();
    const { facts = {}, constraints = {} } = await rig.run.plan();
    const given = Object.entries(facts).flatMap(([id, { value }]) =>
      value === undefined ? [] : [[id, value] as const],
    );
    const tasks = [...new Set([...plan.tasks.map(({ id }) => id), ...Object.keys(result.tasks)])];
    checkNames(name, truth, tasks, [...Object.keys(facts), ...Object.keys(constraints)]);
    return score(name, truth, {
      result,
      values: new Map([...given, ...Object.entries(constraints), ...Object.entries(result.outputs)]),
      calls: rig.calls,
      events: await rig.events(),
      writes: (await truth.outside?.read()) ?? [],
      unusedFaults: rig.faults.unused([...tasks, ...(options.effects ?? []).map((effect) => effect.name)]),
    });
  } finally {
    await rig.close();
  }
}

/** A misspelt id would match nothing, and so could never be reported. Children are known only once the run has ended. */
function checkNames(scenario: string, truth: Truth, tasks: string[], premises: string[]): void {
  const { rootCause, discard = [], keep = [], outputs = {} } = truth;
  const refuse = (what: string): never => {
    throw new RestitchError("invalid_argument", `The scenario ${quote(scenario)} ${what}`);
  };
  const need = (ids: string[], known: string[], kind: string): void => {
    const id = ids.find((each) => !known.includes(each));
    if (id !== undefined) refuse(`names ${quote(id)}, which is no ${kind} of the run.${didYouMean(id, known)}`);
  };
  need([...discard, ...keep, ...Object.keys(outputs)], tasks, "task");
  need(rootCause === undefined ? [] : [rootCause], [...tasks, ...premises], "node");
  const both = keep.find((id) => discard.includes(id));
  if (both !== undefined) refuse(`both keeps and discards ${quote(both)}. List it once.`);
}
