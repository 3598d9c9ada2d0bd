import { Graph, layout } from "@dagrejs/dagre";
import type { AnyStateMachine, AnyStateNode } from "xstate";
import type { Rect } from "./geometry.ts";

export interface Arrow {
  /** Undefined for a transition that every state has. */
  from?: string;
  to: string;
  events: string[];
}

export interface Statechart {
  states: Map<string, Rect>;
  arrows: Arrow[];
  width: number;
  height: number;
}

const stateSize = { width: 90, height: 22 };

const nameOf = (state: AnyStateNode): string => state.path.join(".");
const leavesOf = (state: AnyStateNode): AnyStateNode[] =>
  state.type === "atomic" ? [state] : Object.values(state.states).flatMap(leavesOf);
const enteredAt = (state: AnyStateNode): AnyStateNode =>
  state.type === "atomic" ? state : enteredAt(state.initial.target[0] as AnyStateNode);

/** Reads a machine's states and transitions, and places each state by its distance from the initial one. */
export function statechartOf({ root }: AnyStateMachine): Statechart {
  const arrows = new Map<string, Arrow>();
  for (const state of [root, ...leavesOf(root)]) {
    const from = state === root ? undefined : nameOf(state);
    for (const { target, eventType } of [...state.transitions.values()].flat()) {
      const to = target?.[0] && nameOf(enteredAt(target[0]));
      if (to === undefined || to === from) continue;
      const arrow: Arrow = arrows.get(`${from} ${to}`) ?? { from, to, events: [] };
      arrow.events.push(eventType);
      arrows.set(`${from} ${to}`, arrow);
    }
  }

  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: 22, nodesep: 13, marginx: 4, marginy: 4 });
  for (const state of leavesOf(root)) graph.setNode(nameOf(state), { ...stateSize });
  const reached = new Set([nameOf(enteredAt(root))]);
  for (const state of reached) {
    for (const { from, to } of arrows.values()) {
      if (from !== state || reached.has(to)) continue;
      reached.add(to);
      graph.setEdge(from, to, {});
    }
  }
  layout(graph);
  const states = new Map(graph.nodes().map((name) => [name, graph.node(name) as Rect]));
  const { width, height } = graph.graph() as Rect;
  return { states, arrows: [...arrows.values()], width, height };
}
