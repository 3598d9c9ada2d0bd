import { type ReactNode, useState } from "react";
import { messageOf } from "../../machines/model/errors.ts";
import type { PageCommand } from "../../src/ui/source.ts";
import { useScene } from "../shell/scene.ts";

interface Props {
  label: string;
  /** Reads the fields, with the button that was pressed among them. What it throws is shown. */
  command(field: (name: string) => string): PageCommand;
  /** The submit buttons. */
  buttons: ReactNode;
  onClose?(): void;
  children?: ReactNode;
}

/** Sends one command. A refusal is shown in place, and what was typed stays. */
export function CommandForm({ label, command, buttons, onClose, children }: Props) {
  const { send, hindrance } = useScene();
  const [isSending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();

  async function submit(data: FormData): Promise<void> {
    if (isSending || hindrance) return;
    setSending(true);
    setProblem(undefined);
    try {
      await send(command((name) => String(data.get(name) ?? "")));
      onClose?.();
    } catch (error) {
      setProblem(messageOf(error));
    }
    setSending(false);
  }

  return (
    <form
      aria-label={label}
      onSubmit={(event) => {
        event.preventDefault();
        void submit(new FormData(event.currentTarget, (event.nativeEvent as SubmitEvent).submitter));
      }}
      onKeyDown={(event) => {
        const only = event.currentTarget.querySelectorAll("[type=submit]").length === 1;
        if (only && event.key === "Enter" && (event.metaKey || event.ctrlKey)) event.currentTarget.requestSubmit();
      }}
    >
      {children}
      {problem && (
        <p className="banner" data-status="failed" role="alert">
          {problem}
        </p>
      )}
      <div className="wrap tight">
        <fieldset disabled={isSending || hindrance !== undefined}>{buttons}</fieldset>
        {onClose && (
          <button type="button" onClick={onClose}>
            Back
          </button>
        )}
      </div>
      {(hindrance || isSending) && <p className="faint">{hindrance ?? "Waiting for the run to take it…"}</p>}
    </form>
  );
}

/** For the field that a form begins in. */
export const takeFocus = (element: HTMLElement | null): void => element?.focus({ preventScroll: true });
