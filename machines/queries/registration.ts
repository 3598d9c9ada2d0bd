import { isSettled } from "../model/artifact.ts";
import { unregistered } from "../model/plan-check.ts";
import type { Catalogue } from "../model/policy.ts";
import type { RunState } from "../model/state.ts";
import { quote } from "../model/suggest.ts";
import { effectOf, effectPolicy, isAtRest, isUncalledFor } from "./effects.ts";

/** The tasks and effects of a run that a runtime could not carry out, whether or not they have work left. */
export interface Gaps {
  tasks: string[];
  effects: string[];
  /** Tasks whose worker is registered but has refused to run, each with its reason. */
  unready?: ReadonlyMap<string, string>;
}

export const gapsOf = (state: RunState, catalogue: Catalogue): Gaps => ({
  tasks: [...state.graph.nodes.values()]
    .filter((node) => node.kind === "task" && unregistered(node.task, catalogue).length > 0)
    .map((node) => node.id),
  effects: [...state.effects].filter(([, effect]) => !effectPolicy(effect.context, catalogue)).map(([id]) => id),
});

/** Why the runtime cannot drive the run as it stands: one of the gaps has work left. */
export function obstacleOf(state: RunState, catalogue: Catalogue, gaps: Gaps): string | undefined {
  for (const id of gaps.tasks) {
    const node = state.graph.nodes.get(id);
    const [fault] =
      node?.kind === "task" && !isSettled(state.node(id).status) ? unregistered(node.task, catalogue) : [];
    if (fault) return `Task ${quote(id)} ${fault[1]}`;
  }
  for (const [id, reason] of gaps.unready ?? []) {
    if (state.graph.nodes.has(id) && !isSettled(state.node(id).status))
      return `Task ${quote(id)} cannot start: ${reason}`;
  }
  for (const id of gaps.effects) {
    const effect = effectOf(state, id);
    const { task, name, standing } = effect.context;
    const mayBeReleased =
      !standing && (state.run.cancelled ? state.run.cancelled.compensate : isUncalledFor(state, effect.context));
    const isUnfinished = state.graph.nodes.has(task) && !isSettled(state.node(task).status);
    if (!isAtRest(effect) || isUnfinished || (effect.status === "done" && mayBeReleased)) {
      return `Task ${quote(task)} uses the effect ${quote(name)}, which is not registered. Add it to \`effects\`.`;
    }
  }
  return undefined;
}
