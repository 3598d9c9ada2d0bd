import type { Node } from "../../machines/model/graph.ts";
import { dependenciesOf, forEachOf } from "../../machines/model/plan.ts";

export interface Link {
  from: string;
  to: string;
  /** The task read it while it ran, and did not declare it. */
  observed?: boolean;
}

export const parentOf = (node: Node | undefined): string | undefined =>
  node?.kind === "task" ? node.child?.parent : undefined;

/** The edges that a picture of a run shows. Children stand between their parent's inputs and their parent. */
export function linksOf(nodes: ReadonlyMap<string, Node>, readsOf: (id: string) => readonly string[]): Link[] {
  const links: Link[] = [];
  const parents = new Set([...nodes.values()].map(parentOf));
  for (const node of nodes.values()) {
    if (node.kind !== "task") continue;
    const to = node.id;
    const sources = new Set(dependenciesOf(node.task));
    const iterated = forEachOf(node.task)?.from;
    if (iterated !== undefined && parents.has(to)) sources.delete(iterated);
    const parent = node.child && nodes.get(node.child.parent);
    if (parent?.kind === "task") {
      links.push({ from: to, to: parent.id });
      const from = forEachOf(parent.task)?.from;
      if (from !== undefined) sources.add(from);
      else if (sources.size === 0) for (const source of dependenciesOf(parent.task)) sources.add(source);
    }
    for (const from of sources) links.push({ from, to });
    for (const from of readsOf(to)) if (!sources.has(from)) links.push({ from, to, observed: true });
  }
  return links.filter(({ from }) => nodes.has(from));
}
