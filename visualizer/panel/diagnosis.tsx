import type { Diagnosis } from "../../machines/model/artifact.ts";
import { Lines, NodeLink, NodeLinks } from "../parts/lists.tsx";
import { Fields, Section } from "../parts/section.tsx";

const methods: Record<Diagnosis["method"], string> = {
  action: "Nothing pointed upstream",
  blame: "The failing task named it",
  input: "An input was missing",
  check: "It failed its checks when they ran again",
  expiry: "Its value had expired",
  scope: "Its scope does not fit",
  judge: "A judge picked it",
};

export function DiagnosisSection({ diagnosis }: { diagnosis: Diagnosis }) {
  const { failure, rootCause, rollback, replanStart, method, evidence } = diagnosis;
  return (
    <Section title="Diagnosis">
      <Fields
        of={{
          Failure: <NodeLink id={failure} />,
          "Root cause": <NodeLink id={rootCause} />,
          "Roll back to": rollback.length > 0 ? <NodeLinks ids={rollback} /> : "The start of the run",
          "Replan from": <NodeLink id={replanStart} />,
          Why: methods[method],
          Evidence: evidence.length > 0 && <Lines of={evidence} />,
        }}
      />
    </Section>
  );
}
