import type { Trigger } from "../model/audit.ts";
import type { Json } from "../model/json.ts";
import type { Task } from "../model/plan.ts";
import type { RunState } from "../model/state.ts";
import { effectOf } from "./effects.ts";
import { upstreamOf } from "./relatives.ts";
import { type EffectResult, effectResult } from "./result.ts";
import { storedValue } from "./versions.ts";

const searchedAncestors = 500;

/** A verified task, as an audit sees it. */
export interface AuditedTask {
  task: Task;
  value: Json;
  /** Its writes, without the phases of preflights. */
  effects: EffectResult[];
  /** The run's goal has been changed since its worker was started. */
  predatesGoal: boolean;
  /** Ancestors that had expired by the time that it was verified. */
  staleEvidence: string[];
}

/** The verified tasks that a trigger puts before an audit. What a person pinned is not theirs to judge. */
export function auditedIds(state: RunState, { on, id }: Trigger): string[] {
  const nodes = on === "task" ? [state.graph.nodes.get(id)] : [...state.graph.nodes.values()];
  return nodes.flatMap((node) => {
    if (node?.kind !== "task" || (on === "stage" && node.task.stage !== id)) return [];
    const { status, context } = state.node(node.id);
    return status === "verified" && !context.pinned ? [node.id] : [];
  });
}

export function auditedTask(state: RunState, id: string, isWrite: (effect: string) => boolean): AuditedTask {
  const { artifact, basis } = state.node(id).context;
  const wasStale = (ancestor: string): boolean =>
    (state.node(ancestor).context.artifact?.expiresAt ?? Number.POSITIVE_INFINITY) <= (artifact?.checkedAt ?? 0);
  return {
    task: state.graph.task(id).task,
    value: storedValue(state, artifact?.hash ?? ""),
    effects: [...state.index.effectsOf(id)]
      .map((effect) => effectResult(state, effect, effectOf(state, effect)))
      .filter(({ name }) => isWrite(name)),
    predatesGoal: (basis?.seq ?? 0) < (state.run.goalSeq ?? 0),
    staleEvidence: upstreamOf(state, id, searchedAncestors).filter(wasStale),
  };
}
