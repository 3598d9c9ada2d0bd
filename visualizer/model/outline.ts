import type { Node } from "../../machines/model/graph.ts";
import type { RunState } from "../../machines/model/state.ts";
import { type Link, linksOf, parentOf } from "../../src/ui/links.ts";

/**
 * A node, or a fold of several: a stage, tasks that differ only in a number, or a part of a long list.
 * A node's own `items` are its children.
 */
export interface Item {
  key: string;
  kind: "node" | "stage" | "alike" | "part";
  /** A node's id, or a fold's name. */
  name: string;
  items: Item[];
  /** The ids of all nodes in it. */
  members: string[];
  /** The length of the longest path that leads to it. */
  depth: number;
  within?: Item;
}

/** A run's nodes as a tree of folds, in which no level is too long to draw. */
export interface Outline {
  items: Item[];
  byNode: Map<string, Item>;
  byKey: Map<string, Item>;
  links: Link[];
}

/** Lists longer than these have their alike tasks folded, and are then cut into parts. */
const alikeAbove = 36;
const partsAbove = 120;
const partsPerLevel = 6;

export function outlineOf(state: RunState): Outline {
  const { nodes } = state.graph;
  const links = linksOf(nodes, (id) => state.node(id).context.reads?.map(([read]) => read) ?? []);
  const depths = depthsOf(nodes.keys(), links);
  const families = groupBy(nodes.values(), (node) => (nodes.has(parentOf(node) ?? "") ? parentOf(node) : undefined));
  const byNode = new Map<string, Item>();
  const byKey = new Map<string, Item>();

  function item(kind: Item["kind"], identity: string, name: string, items: Item[]): Item {
    const inner = items.flatMap((each) => each.members);
    const members = kind === "node" ? [name, ...inner] : inner;
    const depth = kind === "node" ? (depths.get(name) ?? 0) : (items[0]?.depth ?? 0);
    const made: Item = { key: `${kind} ${identity}`, kind, name, items, members, depth };
    for (const each of items) each.within = made;
    byKey.set(made.key, made);
    if (kind === "node") byNode.set(name, made);
    return made;
  }

  const nodeItem = ({ id }: Node): Item => item("node", id, id, shorten((families.get(id) ?? []).map(nodeItem)));

  function shorten(items: Item[]): Item[] {
    items.sort((a, b) => a.depth - b.depth);
    if (items.length <= alikeAbove) return items;
    // Tasks of one depth have no path between them, so folding them makes no cycle.
    const alike = groupBy(items, (each) => (each.kind === "node" ? `${each.depth} ${stemOf(each.name)}` : each));
    const folded = [...alike.values()].flatMap((group) => {
      const [{ key, name }] = group;
      if (group.length < 2 || (group.length === items.length && parentOf(nodes.get(name)))) return group;
      return item("alike", key, name.length <= 8 ? `${name} … ${group.at(-1)?.name}` : stemOf(name), cut(group));
    });
    return cut(folded);
  }

  function cut(items: Item[], first = 1): Item[] {
    if (items.length <= partsAbove) return items;
    const size = Math.ceil(items.length / partsPerLevel);
    const parts: Item[] = [];
    for (let start = 0, next = first; start < items.length; start += size) {
      const slice = items.slice(start, start + size);
      const count = slice.reduce((sum, each) => sum + each.members.length, 0);
      const name = `Tasks ${next.toLocaleString("en")}–${(next + count - 1).toLocaleString("en")}`;
      parts.push(item("part", `${count} ${slice[0]?.key}`, name, cut(slice, next)));
      next += count;
    }
    return parts;
  }

  const stages = groupBy(families.get(undefined) ?? [], (node) => (node.kind === "task" ? node.task.stage : undefined));
  const items = [...stages].flatMap(([stage, members]) =>
    stage === undefined ? members.map(nodeItem) : item("stage", stage, stage, shorten(members.map(nodeItem))),
  );
  return { items: shorten(items), byNode, byKey, links };
}

/** An id without the number or key that it ends in. */
const stemOf = (id: string): string => id.slice(0, 200).replace(/\[.*\]$|[-_ .#/]*(ID)?\d[-_.\d]*$/, "") || "Tasks";

export function groupBy<T, K>(values: Iterable<T>, keyOf: (value: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const value of values) {
    const key = keyOf(value);
    if (!groups.get(key)?.push(value)) groups.set(key, [value]);
  }
  return groups;
}

/** The longest path to each id. Folds can form cycles, and ids on or after one get the depth found so far. */
export function depthsOf(ids: Iterable<string>, links: readonly Link[]): Map<string, number> {
  const depths = new Map([...ids].map((id) => [id, 0]));
  const waiting = new Map<string, number>();
  for (const { to } of links) waiting.set(to, (waiting.get(to) ?? 0) + 1);
  const leaving = groupBy(links, (link) => link.from);
  const ready = [...depths.keys()].filter((id) => !waiting.has(id));
  for (const id of ready) {
    for (const { to } of leaving.get(id) ?? []) {
      depths.set(to, Math.max(depths.get(to) ?? 0, (depths.get(id) ?? 0) + 1));
      waiting.set(to, (waiting.get(to) ?? 0) - 1);
      if (waiting.get(to) === 0) ready.push(to);
    }
  }
  return depths;
}
