export interface Point {
  x: number;
  y: number;
}

export interface Rect extends Point {
  width: number;
  height: number;
}

export function unionOf(rects: readonly Rect[]): Rect {
  if (rects.length === 0) return { x: 0, y: 0, width: 0, height: 0 };
  const [x, y] = [Math.min(...rects.map((rect) => rect.x)), Math.min(...rects.map((rect) => rect.y))];
  const right = Math.max(...rects.map((rect) => rect.x + rect.width));
  return { x, y, width: right - x, height: Math.max(...rects.map((rect) => rect.y + rect.height)) - y };
}

export const exitOf = ({ x, y, width, height }: Rect): Point => ({ x: x + width, y: y + height / 2 });
export const entryOf = ({ x, y, height }: Rect): Point => ({ x, y: y + height / 2 });

/** An SVG path that leaves and meets each point heading right. */
export const curveThrough = (points: readonly Point[]): string =>
  points
    .map(({ x, y }, index) => {
      const last = points[index - 1];
      const pull = last ? Math.max(20, Math.min(160, Math.abs(x - last.x) / 2)) : 0;
      return last ? `C${last.x + pull} ${last.y} ${x - pull} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join("");

/** A curve whose last stretch is straight, so that an arrowhead sits square on it. */
export const arrowThrough = (points: readonly Point[], end: Point): string =>
  `${curveThrough([...points, { x: end.x - 8, y: end.y }])}H${end.x}`;

/** An SVG path that turns back along the height `gutter`, as the eye does at the end of a line. */
export function returnPath(from: Point, to: Point, gutter: number): string {
  const [right, left] = [from.x + 30, to.x - 34];
  const out = `M${from.x} ${from.y}C${right} ${from.y} ${right} ${gutter} ${from.x} ${gutter}`;
  return `${out}H${to.x}C${left} ${gutter} ${left} ${to.y} ${to.x} ${to.y}`;
}
