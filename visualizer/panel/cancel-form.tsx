import { CommandForm, takeFocus } from "../parts/command-form.tsx";

export function CancelForm({ onClose }: { onClose(): void }) {
  return (
    <CommandForm
      label="Cancel the run"
      command={(field) => ({ type: "cancel", reason: field("reason") || undefined, compensate: field("undo") !== "" })}
      onClose={onClose}
      buttons={
        <button type="submit" className="primary danger">
          Cancel for good
        </button>
      }
    >
      <h2>Cancel the run</h2>
      <p>Its work is stopped, and it can never be resumed or corrected.</p>
      <label>
        Reason
        <input name="reason" ref={takeFocus} placeholder="Optional" />
      </label>
      <label className="check">
        <input type="checkbox" name="undo" /> Undo the external writes that can be undone
      </label>
    </CommandForm>
  );
}
