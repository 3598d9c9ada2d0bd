import { Graph, layout } from "@dagrejs/dagre";
import type { Link } from "../../src/ui/links.ts";
import { foldsAround, type Picture } from "./folding.ts";
import { depthsOf, groupBy } from "./outline.ts";

export interface Point {
  x: number;
  y: number;
}

export interface Rect extends Point {
  width: number;
  height: number;
}

export interface Layout {
  /** By key: each box, and the frame of each open stage. */
  rects: Map<string, Rect>;
  routes: (Link & { points: Point[] })[];
  bounds: Rect;
}

export const boxSize = { width: 184, height: 70 };

/** Dagre's time grows with the ranks that edges cross, so it places the boxes by the shorter edges only. */
const maxCrossedRanks = 900;
const maxRoutes = 1200;
/** Frames make dagre several times slower. */
const maxFramedBoxes = 80;

export function layoutOf({ boxes, links }: Picture): Layout {
  const isFramed = boxes.length <= maxFramedBoxes;
  const graph = new Graph({ compound: isFramed });
  const gaps = boxes.length > 30 ? { ranksep: 72, nodesep: 12, edgesep: 2 } : { ranksep: 44, nodesep: 26, edgesep: 14 };
  graph.setGraph({ rankdir: "LR", ...gaps });
  for (const box of boxes) {
    graph.setNode(box.key, { ...boxSize });
    const stage = isFramed && foldsAround(box).find(({ kind }) => kind === "stage");
    if (stage) graph.setNode(stage.key, {}).setParent(box.key, stage.key);
  }

  const keys = boxes.map(({ key }) => key);
  const depths = depthsOf(keys, links);
  const spanOf = ({ from, to }: Link): number => Math.max(1, (depths.get(to) ?? 0) - (depths.get(from) ?? 0));
  const byLength = links.toSorted((a, b) => spanOf(a) - spanOf(b));
  // Each box's shortest incoming edge comes first, since that one sets its rank.
  const ranking = new Set([...groupBy(byLength, ({ to }) => to).values()].map(([shortest]) => shortest));
  const drawn = [...new Set([...ranking, ...byLength])].slice(0, maxRoutes);
  const placing = new Set<Link>();
  let crossed = 0;
  for (const link of drawn) {
    crossed += spanOf(link);
    if (crossed <= maxCrossedRanks || ranking.has(link)) placing.add(link);
  }
  for (const link of links) if (placing.has(link)) graph.setEdge(link.from, link.to, {});
  if (boxes.length > 0) layout(graph);

  const rects = new Map<string, Rect>();
  for (const key of graph.nodes()) {
    const { x, y, width, height } = graph.node(key) as Rect;
    rects.set(key, { x: x - width / 2, y: y - height / 2, width, height });
  }
  const routes = drawn.map((link) => {
    const [from, to] = [graph.node(link.from) as Rect, graph.node(link.to) as Rect];
    const [start, end] = [from.x + from.width / 2, to.x - to.width / 2];
    // Dagre gives a point in each gap and each rank. Those in ranks are the lane that it kept free.
    const lane = ((graph.edge(link.from, link.to)?.points ?? []) as Point[])
      .slice(1, -1)
      .filter(({ x }, index) => index % 2 === 1 && x - boxSize.width / 2 > start && x + boxSize.width / 2 < end)
      .flatMap(({ x, y }) => [-1, 1].map((side) => ({ x: x + (side * boxSize.width) / 2, y })));
    return { ...link, points: [{ x: start, y: from.y }, ...lane, { x: end, y: to.y }] };
  });
  const { width = 0, height = 0 } = graph.graph() as Partial<Rect>;
  return { rects, routes, bounds: { x: 0, y: 0, width, height } };
}
