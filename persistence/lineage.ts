import type { Lease } from "./store.ts";

/** Who drives a lineage. The record outlives the lineage's runs, so that its tokens never repeat. */
export interface Lineage {
  id: string;
  token: number;
  lapsedToken: number;
  lastRunId: string | null;
  /** The run that is being driven, or null while the lease is free. */
  runId: string | null;
  /** Names the process or tab that holds the lease, so that others can ask whether it is dead. */
  holder: string | null;
  expiresAt: number;
}

/** `lapsed`: the lease may be taken, but its holder may still be running. */
export type Standing = "free" | "live" | "lapsed";

export function newLineage(id: string): Lineage {
  return { id, token: 0, lapsedToken: 0, lastRunId: null, runId: null, holder: null, expiresAt: 0 };
}

export function standingOf(lineage: Lineage, now: number, isDead?: (holder: string) => boolean): Standing {
  if (lineage.runId === null) return "free";
  if (lineage.holder !== null && isDead?.(lineage.holder)) return "free";
  return lineage.expiresAt > now ? "live" : "lapsed";
}

export function holds(lineage: Lineage | undefined, lease: Lease): lineage is Lineage {
  return lineage?.token === lease.token && lineage.runId === lease.runId;
}

export function freed(lineage: Lineage, stopped: boolean): Lineage {
  return { ...lineage, runId: null, holder: null, lapsedToken: stopped ? lineage.lapsedToken : lineage.token };
}

export function granted(
  lineage: Lineage,
  standing: "free" | "lapsed",
  to: { runId: string; holder: string | null; expiresAt: number },
): { lineage: Lineage; lease: Lease } {
  const next = { ...freed(lineage, standing === "free"), ...to, token: lineage.token + 1 };
  const lease: Lease = { runId: to.runId, lineageId: next.id, token: next.token, lapsedToken: next.lapsedToken };
  if (next.lastRunId !== null) lease.lastRunId = next.lastRunId;
  return { lineage: next, lease };
}

/** The lineage once one of its runs is deleted, or undefined if a live lease on that run forbids it. */
export function withoutRun(lineage: Lineage, standing: Standing, runId: string): Lineage | undefined {
  const next = lineage.lastRunId === runId ? { ...lineage, lastRunId: null } : lineage;
  if (lineage.runId !== runId) return next;
  return standing === "live" ? undefined : freed(next, standing === "free");
}
