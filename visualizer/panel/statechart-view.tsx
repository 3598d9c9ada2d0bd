import { taskChart } from "../../machines/charts/task.ts";
import type { TaskState } from "../../machines/model/task-state.ts";
import type { Rect } from "../model/geometry.ts";
import { type Arrow, statechartOf } from "../model/statechart.ts";

const chart = statechartOf(taskChart);

/** A curve between two states' sides. Within one column it bows out to the right. */
function pathOf(from: Rect, to: Rect): string {
  const side = Math.sign(to.x - from.x);
  const [out, into] = side === 0 ? [1, 1] : [side, -side];
  const shift = side < 0 ? 4 : 0;
  const [x1, y1] = [from.x + (out * from.width) / 2, from.y + shift];
  const [x2, y2] = [to.x + into * (to.width / 2 + 1), to.y + shift];
  const pull = side === 0 ? 16 : Math.max(16, Math.abs(x2 - x1) / 3);
  return `M${x1} ${y1}C${x1 + out * pull} ${y1} ${x2 + into * pull} ${y2} ${x2} ${y2}`;
}

const eventsOf = ({ events }: Arrow): string => events.map((event) => event.replace("task.", "")).join(", ");

/** The task machine, with the node's state lit and the ways out of it drawn strong. */
export function StatechartView({ node: { status, context } }: { node: TaskState }) {
  const current = status === "running" ? `running.${context.attempt?.stale ? "stale" : "current"}` : status;
  const exits = chart.arrows.filter(({ from }) => from === current);
  const shared = status === "cancelled" ? [] : chart.arrows.filter(({ from }) => from === undefined);
  const line = (arrow: Arrow) => {
    const [from, to] = [chart.states.get(arrow.from ?? ""), chart.states.get(arrow.to)];
    const className = arrow.from === current ? "exit" : from && to && to.x > from.x ? "onward" : undefined;
    return from && to && <path key={`${arrow.from} ${arrow.to}`} className={className} d={pathOf(from, to)} />;
  };
  return (
    <div className="statechart" data-status={status}>
      <svg viewBox={`0 0 ${chart.width} ${chart.height}`} role="img" aria-label={`Statechart, in the state ${current}`}>
        <marker id="exit" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="4.500" markerHeight="4.500" orient="auto">
          <polygon points="0,0 6,3 0,6" />
        </marker>
        {chart.arrows.filter(({ from }) => from !== current).map(line)}
        {[...chart.states].map(([name, { x, y, width, height }]) => (
          <g key={name} data-lit={name === current} data-next={exits.some(({ to }) => to === name)}>
            <rect x={x - width / 2} y={y - height / 2} width={width} height={height} rx="6" />
            <text x={x} y={y}>
              {name}
            </text>
          </g>
        ))}
        {exits.map(line)}
      </svg>
      <details>
        <summary>Ways out of {current}</summary>
        <ul className="lines">
          {[...exits, ...shared].map((arrow) => (
            <li key={`${arrow.from} ${arrow.to}`}>
              <code>{eventsOf(arrow)}</code> → {arrow.to}
              {arrow.from === undefined && <span className="faint"> (from any state)</span>}
            </li>
          ))}
        </ul>
      </details>
    </div>
  );
}
