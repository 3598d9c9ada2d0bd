import type { Status } from "../../machines/model/artifact.ts";
import type { AttemptKind } from "../../machines/model/task-state.ts";
import type { Chronicle, Outcome } from "./chronicle.ts";

/** A span as it stood at one point of the journal. */
export interface SeenSpan {
  seq: number;
  kind: AttemptKind;
  state: Outcome | "running" | "waiting";
  tone: Status;
  isOver: boolean;
  fromMs: number;
  toMs: number;
}

const looks: Record<SeenSpan["state"], [Status, string]> = {
  running: ["running", "running"],
  waiting: ["waiting", "waiting"],
  done: ["verified", "finished"],
  parked: ["verified", "ran until it had to wait"],
  failed: ["failed", "failed"],
  dropped: ["dirty", "was given up"],
  skipped: ["skipped", "skipped the task"],
};

/** A node's spans as of `sinceMs` after the event `seq`. */
export function spansAt({ spans, workedMs }: Chronicle, id: string, seq: number, sinceMs = 0): SeenSpan[] {
  return (spans.get(id) ?? [])
    .filter(({ start }) => start.seq <= seq)
    .map(({ kind, parked, start, end }) => {
      const ended = end && end.seq <= seq ? end : undefined;
      const state = parked ? "waiting" : (ended?.outcome ?? "running");
      const toMs = ended?.workedMs ?? (workedMs[seq] ?? 0) + sinceMs;
      return {
        seq: start.seq,
        kind,
        state,
        tone: looks[state][0],
        isOver: ended !== undefined,
        fromMs: start.workedMs,
        toMs,
      };
    });
}

const kinds: Record<AttemptKind, string> = {
  work: "Worker",
  check: "Checks",
  diagnose: "Diagnosis",
  replan: "Replanner",
};

export const tellSpan = ({ kind, state }: SeenSpan): string => `${kinds[kind]} ${looks[state][1]}`;
