import type { EffectContext, EffectState } from "../../machines/model/effect-state.ts";
import { parseExactJson } from "../../machines/model/exact-json.ts";
import type { Resolution } from "../../machines/model/inputs.ts";
import { CommandForm } from "../parts/command-form.tsx";
import { Fields, Value } from "../parts/section.tsx";
import { StatusLabel } from "../parts/status.tsx";
import { useScene } from "../shell/scene.ts";

export const canBeResolved = ({ status, context }: EffectState): boolean =>
  status !== "idle" && status !== "done" && context.call?.kind !== "send";

/** What a person can say of a write, in the words that fit where it stands. */
function optionsOf({ undo, flight }: EffectContext): Partial<Record<Resolution, string>> {
  if (undo) return { done: "It was undone", retry: "Try to undo it again", keep: "Let it stand", redo: "Write anew" };
  if (flight) return { done: "It was written", absent: "It was not written" };
  return { keep: "Let it stand", retry: "Undo it", absent: "I removed it", redo: "Leave it and write anew" };
}

export function UnsettledWrite({ id, effect: { status, context } }: { id: string; effect: EffectState }) {
  const { state } = useScene();
  const { reason, flight, undo, write } = context;
  const buttons = Object.entries(optionsOf(context)).map(([outcome, label]) => (
    <button type="submit" key={outcome} name="outcome" value={outcome}>
      {label}
    </button>
  ));
  return (
    <div className="card" data-status={status}>
      <CommandForm
        label={`Resolve ${id}`}
        buttons={buttons}
        command={(field) => ({
          type: "resolve",
          id,
          outcome: field("outcome") as Resolution,
          receipt: field("receipt").trim() ? parseExactJson(field("receipt"), "The receipt") : undefined,
        })}
      >
        <span className="spread">
          <code>{id}</code>
          <StatusLabel status={status} />
        </span>
        <p className="prose">{reason ?? flight?.failure?.message}</p>
        <Fields
          of={{
            Arguments: write && <Value of={state.values.get(write.args)} />,
            Key: <code>{(undo ?? write)?.idempotencyKey}</code>,
          }}
        />
        {flight && !undo && (
          <label>
            Its receipt, as JSON, if it was written
            <textarea name="receipt" spellCheck={false} />
          </label>
        )}
      </CommandForm>
    </div>
  );
}
