import * as z from "zod/mini";
import { auditFindingSchema, type PendingAudit } from "../../machines/model/audit.ts";
import { messageOf } from "../../machines/model/errors.ts";
import type { AuditInput } from "../../machines/model/inputs.ts";
import { toJson } from "../../machines/model/json.ts";
import { conform } from "../../machines/model/schema.ts";
import type { RunState } from "../../machines/model/state.ts";
import { auditedIds, auditedTask } from "../../machines/queries/audited.ts";
import { exhaustion } from "../../machines/queries/budget.ts";
import { bounded } from "../work/classify.ts";
import { isPreflightPhase } from "../work/registry.ts";
import type { Outlet } from "./envelope.ts";
import { constraintsOf } from "./jobs.ts";
import type { Services } from "./services.ts";

const auditsAtOnce = 4;
const defaultTimeoutMs = 300_000;

/** Runs the audits that the state wants. They take no slot from the tasks. */
export class Audits {
  readonly #state: RunState;
  readonly #services: Services;
  readonly #outlet: Outlet;
  readonly #running = new Map<string, AbortController>();

  constructor(state: RunState, services: Services, outlet: Outlet) {
    this.#state = state;
    this.#services = services;
    this.#outlet = outlet;
  }

  /** Call only while memory and disk agree. */
  align(): void {
    if (this.#state.run.cancelled) {
      this.abortAll();
      return;
    }
    for (const [key, pending] of this.#state.audits) {
      if (this.#running.size >= auditsAtOnce) return;
      if (!this.#running.has(key)) void this.#run(key, pending);
    }
  }

  abortAll(): void {
    for (const controller of this.#running.values())
      controller.abort(new DOMException("The run has stopped.", "AbortError"));
  }

  async #run(key: string, { audit: name, trigger }: PendingAudit): Promise<void> {
    const state = this.#state;
    const { registry, alarm, clock } = this.#services;
    const audit = registry.audits?.find((each) => each.name === name);
    const controller = new AbortController();
    const { signal } = controller;
    const { planVersion, constraintVersion, head } = state.run;
    const input: AuditInput = {
      type: "audit.ended",
      audit: name,
      trigger,
      read: { seq: state.seq, planVersion, constraintVersion },
      findings: [],
    };
    const timeOut = (): void => controller.abort(new DOMException("The audit timed out.", "TimeoutError"));
    const spend = (cost: number): Promise<void> => {
      conform(z.number().check(z.gte(0)), cost, "audit's cost", "invalid_argument");
      return this.#outlet
        .deliver({ type: "attempt.spent", task: "", attemptId: `audit:${name}`, cost })
        .catch(() => {});
    };
    this.#running.set(key, controller);
    alarm.set(timeOut, clock.now() + (audit?.timeoutMs ?? defaultTimeoutMs));
    try {
      const spent = exhaustion(state, clock.now());
      if (!audit || (spent !== undefined && audit.when !== "always"))
        throw new Error(audit ? spent : "The audit is no longer registered.");
      const isWrite = (effect: string): boolean => !isPreflightPhase(registry, effect);
      const tasks = auditedIds(state, trigger).map((id) => auditedTask(state, id, isWrite));
      const request = { trigger, goal: head.goal, constraints: constraintsOf(state).values, tasks };
      const stopped = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
      const found =
        tasks.length === 0 ? [] : await Promise.race([stopped, (async () => audit.run(request, { signal, spend }))()]);
      input.findings = conform(
        z.array(auditFindingSchema),
        toJson(found, "The findings", registry.limits),
        "list of findings",
        "invalid_value",
      );
    } catch (error) {
      input.error = bounded(messageOf(error));
    }
    alarm.set(timeOut, undefined);
    // One that a suspension cut off stays wanted, and runs again under the next driver.
    if (signal.aborted && signal.reason.name === "AbortError") return;
    this.#outlet.post({ input, settle: () => this.#running.delete(key) });
  }
}
