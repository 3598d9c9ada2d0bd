import type { Status } from "../../machines/model/artifact.ts";
import type { RunState } from "../../machines/model/state.ts";
import type { Mark, Marks } from "../model/marks.ts";
import type { Item } from "../model/outline.ts";
import { clip, counted, glimpse, number } from "../model/words.ts";
import type { Counts } from "../parts/status.tsx";

/** What one box of the graph says. It is plain data, so that an unchanged box is not drawn again. */
export interface Card {
  name: string;
  title: string;
  detail: string;
  status: Status;
  label: string;
  /** Its kind, or what is special about it. */
  note: string;
  marks: Mark[];
  /** Set for a fold, and for a node with children. */
  fold?: { isOpen: boolean; size: number; counts: Counts };
  isSelected: boolean;
  isDimmed: boolean;
}

/** A fold takes the first of these that any of its members has. */
const byUrgency: Status[] = [
  ...(["failed", "invalid", "running", "waiting", "available", "quarantined", "suspicious", "dirty"] as const),
  ...(["blocked", "pending", "cancelled", "verified", "skipped"] as const),
];

/** The end of a long dotted or slashed id says the most, so it is the title and the rest goes below. */
function split(name: string): [title: string, rest: string] {
  const parts = name.length > 20 ? /^(?:.*[./])?([^./]+)[./]([^./]{4,})$/.exec(clip(name, 300)) : null;
  return parts ? [parts[2] ?? name, parts[1] ?? ""] : [name, ""];
}

export function cardOf(
  state: RunState,
  item: Item,
  view: { isOpen: boolean; isSelected: boolean; marks?: Marks; isPreview: boolean },
): Card {
  const { isOpen, isSelected } = view;
  const inner = item.kind === "node" ? item.members.slice(1) : item.members;
  const counts: Counts = {};
  for (const id of inner) {
    const { status } = state.node(id);
    counts[status] = (counts[status] ?? 0) + 1;
  }
  const marks = [...new Set((isOpen ? [item.name] : item.members).flatMap((id) => view.marks?.get(id) ?? []))];
  const [title, rest] = split(item.name);
  const common = {
    name: item.name,
    marks,
    isSelected,
    isDimmed: view.isPreview && marks.length === 0,
    fold: inner.length > 0 ? { isOpen, size: inner.length, counts } : undefined,
  };
  if (item.kind !== "node") {
    const status = byUrgency.find((each) => counts[each]) ?? "pending";
    const label = `${number(counts[status] ?? 0)} ${status}`;
    return { ...common, title, detail: rest, status, label, note: item.kind === "stage" ? "stage" : "" };
  }

  const node = state.graph.nodes.get(item.name);
  const { status, context } = state.node(item.name);
  const { artifact, failure, attempts, pinned, spared } = context;
  const task = node?.kind === "task" && !node.child ? node.task : undefined;
  const [asked] = state.index.openQuestionsOf(item.name);
  const value = status === "verified" && artifact ? state.values.get(artifact.hash) : undefined;
  const detail = state.questions.get(asked ?? "")?.prompt ?? failure?.message ?? (rest || glimpse(value ?? undefined));
  const history = pinned
    ? "pinned"
    : spared && status === "verified"
      ? "kept"
      : attempts > 1
        ? counted(attempts, "run")
        : "";
  return {
    ...common,
    title: clip(task?.title ?? title, 100),
    detail: clip(detail, 100),
    status,
    label: status,
    note: node?.kind === "task" ? history : (node?.kind ?? ""),
  };
}
