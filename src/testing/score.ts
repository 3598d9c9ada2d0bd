import type { JournalEvent } from "../../machines/model/events.ts";
import { canonical, type Json, own, sameJson } from "../../machines/model/json.ts";
import { brief } from "../../machines/model/schema.ts";
import { quote } from "../../machines/model/suggest.ts";
import type { RunResult } from "../../machines/queries/result.ts";
import type { Call } from "./instrument.ts";
import type { Truth } from "./scenario.ts";

export interface ScenarioReport {
  name: string;
  /** A sentence for each way in which the run fell short of the truth. A test expects none. */
  problems: string[];
  /** Whether it completed with the expected outputs and outside state, and with no result that had to go. */
  recovered: boolean;
  recoverable: boolean;
  /** The nodes that the run held to be at fault. `correct` is absent if the scenario names no root cause. */
  rootCause: { found: string[]; correct?: boolean };
  /** Tasks that could be kept, and ran again. */
  tooWide: string[];
  /** Tasks whose first result had to go, and still stands. */
  tooNarrow: string[];
  /** Verified tasks that were made from a result that had to go, or from a value that has changed since. */
  dirtyReuse: string[];
  /** Writes that stand beyond those expected: second copies, and old ones that were not undone. */
  duplicateWrites: unknown[];
  /** Of the results that could be kept, how many were kept and can still be trusted. */
  trustedReuse: { kept: number; of: number };
  result: RunResult;
}

/** All that was seen of a scenario's run. */
export interface Observed {
  result: RunResult;
  /** The final values of facts, constraints and verified tasks. */
  values: ReadonlyMap<string, Json>;
  calls: readonly Call[];
  events: readonly JournalEvent[];
  writes: readonly unknown[];
  unusedFaults: string[];
}

export function score(name: string, truth: Truth, observed: Observed): ScenarioReport {
  const { result, values, events } = observed;
  const { discard = [], status = "completed", recoverable = status === "completed" } = truth;
  const calls = new Map<string, Call[]>();
  for (const call of observed.calls) calls.set(call.task, [...(calls.get(call.task) ?? []), call]);
  const ranAgain = (id: string): boolean => (calls.get(id) ?? []).slice(0, -1).some((call) => call.returned);
  const corrected = new Set(events.flatMap((event) => (event.type === "task.supplied" ? [event.task] : [])));

  const hasResult = (id: string): boolean => calls.get(id)?.some((call) => call.returned) ?? false;
  const keep = (truth.keep ?? [...calls.keys()].filter((id) => !discard.includes(id))).filter(hasResult);
  const tooWide = keep.filter(ranAgain);
  const tooNarrow = discard.filter((id) => values.has(id) && hasResult(id) && !ranAgain(id) && !corrected.has(id));
  const dirtyReuse = dirtyOf(observed, calls, tooNarrow, corrected);
  const kept = keep.filter((id) => values.has(id) && !tooWide.includes(id) && !dirtyReuse.includes(id));

  const found = rootCausesOf(events);
  const correct = truth.rootCause === undefined ? undefined : sameJson(found, [truth.rootCause]);
  const duplicateWrites = without(observed.writes, truth.outside?.writes ?? []);
  const listed = (what: string, items: readonly unknown[]): string[] =>
    items.length > 0 ? [`${what}: ${items.map((item) => JSON.stringify(item)).join(", ")}.`] : [];
  const harm = [
    ...Object.entries(truth.outputs ?? {})
      .filter(([id, value]) => !sameJson(own(result.outputs, id), value))
      .map(([id, value]) => `${quote(id)} ended with ${show(own(result.outputs, id))}, not ${show(value)}.`),
    ...listed("These results had to go, and still stand", tooNarrow),
    ...listed("These results rest on one that is out of date", dirtyReuse),
    ...listed("These writes should not stand", duplicateWrites),
    ...listed("These writes are missing", without(truth.outside?.writes ?? [], observed.writes)),
  ];
  const blamed = found.map(quote).join(" and ") || "no node";
  const problems = [
    ...observed.unusedFaults,
    ...(result.status === status ? [] : [`The run ended as ${result.status}, not ${status}.`]),
    ...(correct === false ? [`The root cause is ${brief(truth.rootCause)}, but the run named ${blamed}.`] : []),
    ...listed("These tasks could be kept, and ran again", tooWide),
    ...harm,
  ];
  return {
    name,
    problems,
    recovered: result.status === "completed" && harm.length === 0,
    recoverable,
    rootCause: { found, correct },
    tooWide,
    tooNarrow,
    dirtyReuse,
    duplicateWrites,
    trustedReuse: { kept: kept.length, of: keep.length },
    result,
  };
}

const show = (value: Json | undefined): string => (value === undefined ? "no value" : JSON.stringify(value));

/** Goes by what workers were given, not by the runtime's record of it. */
function dirtyOf(
  { values, events }: Observed,
  calls: ReadonlyMap<string, Call[]>,
  standing: string[],
  corrected: ReadonlySet<string>,
): string[] {
  // A person's answer stands in for an input that was missing or out of scope.
  const answered = new Set(
    events.flatMap((event) =>
      event.type === "task.retryGranted" && event.given?.hash ? [canonical([event.task, event.given.id])] : [],
    ),
  );
  const dirty = new Set<string>();
  const readers = new Map<string, string[]>();
  for (const [task, made] of calls) {
    if (!values.has(task) || corrected.has(task)) continue;
    for (const [id, seen] of Object.entries(made.findLast((call) => call.returned)?.inputs ?? {})) {
      if (answered.has(canonical([task, id]))) continue;
      readers.set(id, [...(readers.get(id) ?? []), task]);
      if (standing.includes(id) || (values.has(id) && !sameJson(values.get(id), seen))) dirty.add(task);
    }
  }
  for (const id of dirty) for (const reader of readers.get(id) ?? []) dirty.add(reader);
  return [...dirty];
}

/** What the run's diagnoses named. Without any, what it was told or noticed: a change, an expiry, a write in doubt. */
export function rootCausesOf(events: readonly JournalEvent[]): string[] {
  const diagnosed = new Set<string>();
  const noticed = new Set<string>();
  const owners = new Map<string, string>();
  for (const event of events) {
    if (event.type === "task.diagnosed") diagnosed.add(event.diagnosis.rootCause);
    else if (event.type === "task.expired") noticed.add(event.task);
    else if (event.type === "effect.requested") owners.set(event.effect, event.task);
    else if (event.type === "effect.interrupted") noticed.add(owners.get(event.effect) ?? event.effect);
    else if ("cause" in event && ["corrected", "invalidated", "edited"].includes(event.cause?.kind ?? ""))
      noticed.add(event.cause?.node ?? "");
  }
  return [...(diagnosed.size > 0 ? diagnosed : noticed)];
}

/** Takes one item away for each equal one in `others`. */
function without(items: readonly unknown[], others: readonly unknown[]): unknown[] {
  const left = [...items];
  for (const other of others) {
    const index = left.findIndex((item) => sameJson(item, other));
    if (index >= 0) left.splice(index, 1);
  }
  return left;
}

interface Share {
  count: number;
  of: number;
}

/** Each rate comes with its denominator. */
export interface Summary {
  /** Recovered, of all scenarios. */
  success: Share;
  /** Recovered, of the scenarios marked recoverable. */
  successOfRecoverable: Share;
  /** Of the scenarios that name a root cause. */
  rootCauseAccuracy: Share;
  /** Scenarios in which recovery was too wide, or too narrow. */
  tooWide: Share;
  tooNarrow: Share;
  /** Results that were kept and can be trusted, of those that could be kept. */
  trustedReuse: Share;
  /** Totals of tasks and of writes. */
  dirtyReuse: number;
  duplicateWrites: number;
}

export function summarize(reports: readonly ScenarioReport[]): Summary {
  const share = (holds: (report: ScenarioReport) => unknown, among = reports): Share => ({
    count: among.filter(holds).length,
    of: among.length,
  });
  const total = (count: (report: ScenarioReport) => number): number =>
    reports.reduce((sum, report) => sum + count(report), 0);
  const recoverable = reports.filter((report) => report.recoverable);
  const withRootCause = reports.filter((report) => report.rootCause.correct !== undefined);
  return {
    success: share((report) => report.recovered),
    successOfRecoverable: share((report) => report.recovered, recoverable),
    rootCauseAccuracy: share((report) => report.rootCause.correct, withRootCause),
    tooWide: share((report) => report.tooWide.length),
    tooNarrow: share((report) => report.tooNarrow.length),
    trustedReuse: { count: total((report) => report.trustedReuse.kept), of: total((report) => report.trustedReuse.of) },
    dirtyReuse: total((report) => report.dirtyReuse.length),
    duplicateWrites: total((report) => report.duplicateWrites.length),
  };
}
