import type { Layout } from "../model/layout.ts";

export const directions: Record<string, [x: number, y: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The nearest of the boxes `among` in a direction. Left and right follow an edge where there is one. */
export function neighbourOf(
  { rects, routes }: Layout,
  among: readonly string[],
  key: string,
  [dx, dy]: [number, number],
): string | undefined {
  const here = rects.get(key);
  if (!here) return undefined;
  const linked = routes.flatMap(({ from, to }) => (dx > 0 && from === key ? to : dx < 0 && to === key ? from : []));
  let best: { key?: string; distance: number } = { distance: Number.POSITIVE_INFINITY };
  for (const other of linked.length > 0 ? linked : among) {
    const { x, y } = rects.get(other) ?? here;
    const ahead = (x - here.x) * dx + (y - here.y) * dy;
    const distance = ahead + 2 * Math.abs((x - here.x) * dy + (y - here.y) * dx);
    if (ahead > 0 && distance < best.distance) best = { key: other, distance };
  }
  return best.key;
}
