import * as z from "zod/mini";
import { type FailureKind, failureKinds, RestitchError, TaskFailure } from "../../machines/model/errors.ts";
import type { Json } from "../../machines/model/json.ts";
import { amount, conform, name, positiveCount } from "../../machines/model/schema.ts";
import { didYouMean, quote } from "../../machines/model/suggest.ts";
import type { Life } from "./life.ts";

interface Mishap {
  /** Throws this error, or a `TaskFailure` of this kind. */
  fail?: FailureKind | Error;
  /** The node that the `TaskFailure` blames. */
  blame?: string;
  /** Gives this value in place of the real one. For a command it is the standard output. */
  returns?: Json;
  /** Takes this much fake time, whatever its abort signal says. */
  delayMs?: number;
  /** Kills the runtime. The run is restored in a new one. */
  crash?: boolean;
  /** With "after" the real call is made first, so its work is done and only its reply goes wrong. */
  when?: "before" | "after";
  /** How many calls it strikes: 1 by default, or `Infinity`. */
  times?: number;
}

/** Something that goes wrong in the calls of a task's worker or command, or in those of an effect. */
export type Fault = Mishap &
  ({ task: string; worker?: string } | { effect: string; call?: "execute" | "reconcile" | "compensate" });

type Target = { task: string; worker?: string } | { effect: string; call: string };

const maybe = z.optional;
const mishap = {
  fail: maybe(z.union([z.enum(failureKinds), z.instanceof(Error)])),
  blame: maybe(name),
  returns: maybe(z.unknown()),
  delayMs: maybe(amount),
  crash: maybe(z.boolean()),
  when: maybe(z.enum(["before", "after"])),
  times: maybe(z.union([positiveCount, z.literal(Number.POSITIVE_INFINITY)])),
};
const taskFault = z.strictObject({ task: name, worker: maybe(name), ...mishap });
const effectFault = z.strictObject({
  effect: name,
  call: maybe(z.enum(["execute", "reconcile", "compensate"])),
  ...mishap,
});

/** The faults of one test, and how often each has struck. They outlive a crash. */
export class Faults {
  readonly #armed: { fault: Fault; strikes: number }[] = [];

  add(fault: Fault): void {
    conform(Object.hasOwn(fault ?? {}, "effect") ? effectFault : taskFault, fault, "fault", "invalid_argument");
    const outcomes = [fault.fail, fault.returns, fault.crash || undefined].filter((each) => each !== undefined);
    if (outcomes.length > 1 || (outcomes.length === 0 && fault.delayMs === undefined)) {
      const remedy = "Give it one of fail, returns and crash, or a delayMs, or both.";
      throw new RestitchError("invalid_argument", `The fault of ${placeOf(fault)} has no single outcome. ${remedy}`);
    }
    this.#armed.push({ fault, strikes: 0 });
  }

  /** A sentence for each fault that never struck, since a test without its fault proves nothing. */
  unused(names: readonly string[]): string[] {
    return this.#armed
      .filter(({ strikes }) => strikes === 0)
      .map(({ fault }) => {
        const id = "task" in fault ? fault.task : fault.effect;
        return `The fault of ${placeOf(fault)} never struck.${names.includes(id) ? "" : didYouMean(id, names)}`;
      });
  }

  /** Makes a call, as the first fault that is armed for it would have it go. */
  async strike(life: Life, target: Target, call: () => unknown, wrap = (value: Json): unknown => value) {
    const armed = this.#armed.find(({ fault, strikes }) => strikes < (fault.times ?? 1) && hits(fault, target));
    if (!armed) return call();
    armed.strikes++;
    const { fail, blame, returns, delayMs, crash, when } = armed.fault;
    const real = when === "after" ? await call() : undefined;
    if (delayMs !== undefined) await life.sleep(delayMs);
    if (crash) return life.end();
    if (fail instanceof Error) throw fail;
    if (fail) throw new TaskFailure(fail, `An injected fault struck ${placeOf(armed.fault)}.`, { blame });
    if (returns !== undefined) return wrap(returns);
    return when === "after" ? real : call();
  }
}

const placeOf = (fault: Fault): string =>
  "task" in fault ? `task ${quote(fault.task)}` : `effect ${quote(fault.effect)}`;

function hits(fault: Fault, target: Target): boolean {
  if ("task" in fault)
    return "task" in target && fault.task === target.task && (fault.worker ?? target.worker) === target.worker;
  return "effect" in target && fault.effect === target.effect && (fault.call ?? "execute") === target.call;
}
