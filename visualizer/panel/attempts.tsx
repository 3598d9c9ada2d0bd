import type { Explanation } from "../../machines/queries/explain.ts";
import { spansAt, tellSpan } from "../model/spans.ts";
import { duration } from "../model/words.ts";
import { Lines, Some } from "../parts/lists.tsx";
import { Section, Value } from "../parts/section.tsx";
import { StatusLabel } from "../parts/status.tsx";
import { useScene } from "../shell/scene.ts";

export function Attempts({ explanation: { id, feedback, decision } }: { explanation: Explanation }) {
  const { journal, state, seek } = useScene();
  const spans = spansAt(journal.chronicle, id, state.seq);
  return (
    <Section title="Attempts">
      {spans.length === 0 && <p className="faint">None so far.</p>}
      <div>
        <Some of={spans}>
          {(span) => (
            <button type="button" key={span.seq} className="row" title="Go to its start" onClick={() => seek(span.seq)}>
              <StatusLabel status={span.tone} text={tellSpan(span)} />
              <span className="faint end">{span.isOver && duration(span.toMs - span.fromMs)}</span>
            </button>
          )}
        </Some>
      </div>
      <Some of={feedback}>
        {({ attempt, source, kind, message, issues, output }, index) => (
          <div key={index} className="card" data-status="failed">
            <span className="faint">
              Attempt {attempt} · {kind} · from the {source}
            </span>
            <p className="prose">{message}</p>
            {issues && <Lines of={issues} />}
            {output !== undefined && (
              <details>
                <summary>The value that it was about</summary>
                <Value of={output} />
              </details>
            )}
          </div>
        )}
      </Some>
      {decision && (
        <p className="prose">
          <b>Recovery chose {decision.action}.</b> {decision.reason}
        </p>
      )}
    </Section>
  );
}
