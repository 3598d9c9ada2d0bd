import type { Link } from "../../src/ui/links.ts";
import type { Item, Outline } from "./outline.ts";

/** What a person has opened (true) or folded (false), by key, the latest last. */
export type Choices = ReadonlyMap<string, boolean>;

/** What is drawn of an outline. Links join the keys of boxes. */
export interface Picture {
  boxes: Item[];
  open: Set<Item>;
  links: Link[];
  /** The box that shows each node. */
  boxOf: Map<string, Item>;
}

/** Stages and small families start open while the picture stays this small. */
const boxesByDefault = 120;
const childrenByDefault = 8;
/** Past this, what was opened longest ago folds again. */
export const maxBoxes = 400;

export function pictureOf(outline: Outline, choices: Choices): Picture {
  const open = new Set<Item>();
  let count = outline.items.length;
  function tryOpen(item: Item, limit: number): boolean {
    if (open.has(item)) return true;
    if (choices.get(item.key) === false || (item.within && !tryOpen(item.within, limit))) return false;
    const growth = item.items.length - (item.kind === "node" ? 0 : 1);
    if (item.items.length === 0 || count + growth > limit) return false;
    count += growth;
    open.add(item);
    return true;
  }

  // Defaults come first, so that opening one fold never closes another while there is room.
  const queue = [...outline.items];
  for (const item of queue) {
    const opensItself = item.kind === "stage" || (item.kind === "node" && item.items.length <= childrenByDefault);
    if (opensItself && tryOpen(item, boxesByDefault)) queue.push(...item.items);
  }
  for (const [key, isOpen] of [...choices].reverse()) {
    const item = outline.byKey.get(key);
    if (item && isOpen) tryOpen(item, maxBoxes);
  }

  const boxes: Item[] = [];
  const boxOf = new Map<string, Item>();
  const draw = (item: Item): void => {
    if (open.has(item)) item.items.forEach(draw);
    if (open.has(item) && item.kind !== "node") return;
    boxes.push(item);
    for (const id of open.has(item) ? [item.name] : item.members) boxOf.set(id, item);
  };
  outline.items.forEach(draw);

  const links: Link[] = [];
  const joined = new Map(boxes.map((box) => [box, new Set([box])]));
  for (const { from, to, observed } of outline.links) {
    const [source, target] = [boxOf.get(from), boxOf.get(to)];
    if (!source || !target || joined.get(source)?.has(target)) continue;
    joined.get(source)?.add(target);
    links.push({ from: source.key, to: target.key, observed });
  }
  return { boxes, open, links, boxOf };
}

export function choose(choices: Choices, items: readonly Item[], isOpen: boolean): Choices {
  const next = new Map(choices);
  for (const { key } of items) {
    next.delete(key);
    next.set(key, isOpen);
  }
  return next;
}

/** The folds around an item, outermost first. */
export const foldsAround = (item: Item | undefined): Item[] =>
  item?.within ? [...foldsAround(item.within), item.within] : [];
