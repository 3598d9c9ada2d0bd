import * as z from "zod/mini";
import { type ErrorCode, RestitchError } from "../../machines/model/errors.ts";
import { hashOf } from "../../machines/model/hash.ts";
import { type Json, own, toJson } from "../../machines/model/json.ts";
import { taskSchema } from "../../machines/model/plan.ts";
import { brief, conform } from "../../machines/model/schema.ts";
import { quote } from "../../machines/model/suggest.ts";
import type { Assignment } from "../../machines/queries/assignment.ts";
import { defaultHandoffChars } from "../../machines/queries/handoff.ts";
import { absent, allConstraints } from "../../machines/queries/versions.ts";
import { collect } from "./children.ts";
import { errorFor } from "./classify.ts";
import type { Link } from "./link.ts";
import { runPreflight } from "./preflight.ts";
import type { Registry } from "./registry.ts";
import { isStandard, jsonSchemaOf, parseWith } from "./standard-schema.ts";
import { Steps } from "./steps.ts";
import { type AnyWorkerDefinition, type AskOptions, Skip, type WorkerContext } from "./worker.ts";

const childrenSchema = z.object({ tasks: z.array(taskSchema) });

const signalOf = Symbol("signal");
type HasSignal = Record<typeof signalOf, () => AbortSignal>;

/**
 * A signal is costly and most workers never look at theirs. The getter is shared because V8 keeps an object's own
 * getter, and with it the whole attempt, until its next full collection.
 */
const lazySignal = {
  enumerable: true,
  get(this: HasSignal): AbortSignal {
    return this[signalOf]();
  },
};

/** Makes the context of one attempt. What it cites is added to `evidence`. */
export function createContext(
  link: Link,
  registry: Registry,
  assignment: Assignment,
  evidence: string[] = [],
): WorkerContext {
  const { task, inputs, item = null, failures, attempt, feedback, hypothesis } = assignment;
  let steps: Steps | undefined;
  let read: Set<string> | undefined;

  const misuse = (code: ErrorCode, what: string): RestitchError =>
    new RestitchError(code, `Task ${quote(task.id)} ${what}`);
  const json = (value: unknown, what: string): Json =>
    toJson(value, `${what} of task ${quote(task.id)}`, registry.limits);
  const needName = (name: unknown, call: string): void => {
    if (typeof name !== "string" || name === "")
      throw misuse("invalid_argument", `called ctx.${call} with ${brief(name)}. Give a name first.`);
  };
  /** A remembered step is not run again, so whatever it asked for would seem no longer wanted. */
  const needWorker = (call: string): void => {
    if (link.kind !== "work")
      throw misuse("effect_misused", `called ctx.${call} from a ${link.kind}. Only its worker may.`);
    if (steps?.isInside) throw misuse("effect_misused", `called ctx.${call} inside a step. Call it before or after.`);
  };
  const noteRead = (id: string): void => {
    read ??= new Set();
    if (read.size < read.add(id).size) link.read([[id, link.constraints.versions.get(id) ?? absent]]);
  };

  async function ask(name: string, options: AskOptions<unknown>, correction = ""): Promise<unknown> {
    needName(name, "ask");
    const { schema, timeoutMs } = options ?? {};
    if (typeof options?.prompt !== "string")
      throw misuse("invalid_argument", `asked ${quote(name)} without a prompt. Pass { prompt }.`);
    if (timeoutMs !== undefined && !(Number.isFinite(timeoutMs) && timeoutMs >= 0)) {
      throw misuse("invalid_argument", `asked ${quote(name)} with a timeoutMs that is no number of milliseconds.`);
    }
    const optional = (value: unknown, what: string) =>
      value === undefined ? undefined : json(value, `The ${what} of question ${quote(name)}`);
    const asked = {
      name,
      prompt: options.prompt + correction,
      data: optional(options.data, "data"),
      schema: schema === undefined ? undefined : jsonSchemaOf(schema, `The schema of question ${quote(name)}`),
    };
    const question = {
      ...asked,
      fingerprint: hashOf([asked, link.stepPrefix]),
      default: optional(options.default, "default"),
    };
    const answer = await link.request({ type: "ask", question, timeoutMs });
    if (!isStandard(schema)) return answer;
    // A refinement is lost in JSON Schema, so an answer can still fail here. The person is then asked again.
    const { value, problem } = await parseWith(schema, answer);
    return problem === undefined
      ? value
      : ask(name, { ...options, default: undefined }, `${correction} (${brief(answer)} was refused: ${problem})`);
  }

  const members: Omit<WorkerContext, "signal"> & HasSignal = {
    run: link.run,
    task,
    input: task.input ?? null,
    inputs,
    item,
    failures,
    attempt,
    feedback,
    hypothesis,
    [signalOf]: link.signal,
    constraint(id) {
      needName(id, "constraint");
      noteRead(id);
      return own(link.constraints.values, id);
    },
    constraints() {
      noteRead(allConstraints);
      return link.constraints.values;
    },
    async effect(effect, args, options) {
      needWorker("effect");
      const name = effect?.name;
      if (!registry.effects.has(name)) {
        throw misuse(
          "not_registered",
          `used the effect ${brief(name)}, which is not registered. Add it to \`effects\`, so that a restore can reconcile it.`,
        );
      }
      const key = options?.key ?? effect.key?.(args) ?? "";
      if (typeof key !== "string")
        throw misuse("invalid_argument", `gave the effect ${quote(name)} the key ${brief(key)}. Use a string.`);
      return (await link.request({
        type: "effect",
        name,
        key,
        args: json(args, `The arguments to ${quote(name)}`),
      })) as never;
    },
    async step(name, fn) {
      needName(name, "step");
      steps ??= new Steps(link);
      return (await steps.run(name, async () => json(await fn(), `The step ${quote(name)}`))) as never;
    },
    ask: (name, options) => ask(name, options) as never,
    async expand(name, tasks) {
      needName(name, "expand");
      needWorker("expand");
      const given = conform(
        childrenSchema,
        json({ tasks }, "The children"),
        `expansion ${quote(name)}`,
        "invalid_plan",
      );
      const results = await collect(
        link,
        name,
        given.tasks.map((child) => ({ key: child.id, task: child })),
      );
      return Object.fromEntries(results.map(({ key, value = null }) => [key, value]));
    },
    preflight: (preflight, args) => runPreflight(ctx, preflight, args) as never,
    async handoff({ maxChars = defaultHandoffChars } = {}) {
      noteRead(allConstraints);
      return (await link.request({ type: "handoff", maxChars })) as never;
    },
    spend(cost) {
      if (!(Number.isFinite(cost) && cost >= 0))
        throw misuse("invalid_argument", `spent ${String(cost)}. A cost is a number, 0 or more.`);
      return link.spend(cost);
    },
    progress: link.progress,
    cite: (...references) => void evidence.push(...references.map(String)),
    skip: (reason) => new Skip(String(reason ?? "")),
  };
  const ctx = Object.defineProperty(members, "signal", lazySignal) as typeof members & WorkerContext;
  return ctx;
}

/** The context as a worker's own schemas read it. */
export async function typedContext(
  ctx: WorkerContext,
  worker: AnyWorkerDefinition,
): Promise<WorkerContext<unknown, unknown, unknown>> {
  const parsed: Record<string, unknown> = {};
  for (const field of ["inputs", "input", "item"] as const) {
    const schema = worker[field];
    if (!schema) continue;
    const { value, problem } = await parseWith(schema, field === "input" ? ctx.task.input : ctx[field]);
    if (problem !== undefined) {
      throw errorFor({
        kind: "missing_input",
        final: true,
        message: `ctx.${field} of task ${quote(ctx.task.id)} does not fit its worker's schema: ${problem}`,
      });
    }
    parsed[field] = value;
  }
  return { ...ctx, ...parsed };
}
