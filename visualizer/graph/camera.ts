import { useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect, useEffectEvent, useRef } from "react";
import type { Layout, Rect } from "../model/layout.ts";

const margin = { x: 28, y: 56 };
/** Unasked, the graph is not shrunk past the point where its titles can be read. */
const minReadableZoom = 0.3;

/** Keeps the graph fitted to its pane until a person moves it, and then keeps their place. */
export function useCamera(pane: RefObject<HTMLElement | null>, layout: Layout) {
  const flow = useReactFlow();
  const isMoved = useRef(false);
  const size = () => ({ width: pane.current?.clientWidth ?? 0, height: pane.current?.clientHeight ?? 0 });

  function frame(rect: Rect, minZoom: number, maxZoom = 1.15): void {
    const { width, height } = size();
    const fitting = Math.min((width - 2 * margin.x) / rect.width, (height - 2 * margin.y) / rect.height);
    const zoom = Math.max(minZoom, Math.min(maxZoom, fitting));
    const x = Math.max(margin.x, (width - rect.width * zoom) / 2) - rect.x * zoom;
    const y = (height - rect.height * zoom) / 2 - rect.y * zoom;
    void flow.setViewport({ x, y, zoom });
  }

  const refit = useEffectEvent(() => void (isMoved.current || frame(layout.bounds, minReadableZoom)));
  // A new layout is fitted anew.
  useEffect(() => {
    const observer = new ResizeObserver(() => refit());
    if (pane.current && flow.viewportInitialized) observer.observe(pane.current);
    return () => observer.disconnect();
  }, [layout, flow.viewportInitialized]);

  return {
    noteMove: (): void => {
      isMoved.current = true;
    },
    fit(): void {
      frame(layout.bounds, 0.02);
      isMoved.current = flow.getZoom() < minReadableZoom;
    },
    /** Moves only if some of `rect` is out of view. */
    reveal(rect: Rect): void {
      const { x, y, zoom } = flow.getViewport();
      const { width, height } = size();
      const [left, top] = [rect.x * zoom + x, rect.y * zoom + y];
      if (left >= 0 && top >= 0 && left + rect.width * zoom <= width && top + rect.height * zoom <= height) return;
      const wholeZoom = Math.min(
        (width - 2 * margin.x) / layout.bounds.width,
        (height - 2 * margin.y) / layout.bounds.height,
      );
      if (!isMoved.current && wholeZoom >= minReadableZoom) return;
      isMoved.current = true;
      frame(rect, minReadableZoom, Math.max(zoom, 0.7));
    },
  };
}

export function unionOf(rects: readonly Rect[]): Rect {
  const [x, y] = [Math.min(...rects.map((rect) => rect.x)), Math.min(...rects.map((rect) => rect.y))];
  const right = Math.max(...rects.map((rect) => rect.x + rect.width));
  return { x, y, width: right - x, height: Math.max(...rects.map((rect) => rect.y + rect.height)) - y };
}
