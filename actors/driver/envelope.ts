import {
  type ErrorCode,
  isRestitchError,
  messageOf,
  type Problem,
  RestitchError,
} from "../../machines/model/errors.ts";
import type { Input } from "../../machines/model/inputs.ts";

/** An input on its way to a run. */
export interface Envelope {
  input: Input;
  /** Set on what must apply exactly once whoever drives: commands, receipts and spend. */
  id?: string;
  /** Called once the input is applied and on disk, while memory and disk agree, or with why it was not. */
  settle?(error?: Error): void;
}

export const encodeReply = (error: Error | undefined): string =>
  JSON.stringify(
    error
      ? {
          error: {
            code: isRestitchError(error) ? error.code : "internal",
            message: messageOf(error),
            problems: (error as RestitchError).problems,
          },
        }
      : {},
  );

export function decodeReply(reply: string): Error | undefined {
  const { error } = JSON.parse(reply) as { error?: { code: ErrorCode; message: string; problems?: Problem[] } };
  return error && new RestitchError(error.code, error.message, { problems: error.problems });
}

/** Where running code sends what it has to say. */
export interface Outlet {
  /** For this driver only. It is dropped if the driver has gone. */
  post(envelope: Envelope): void;
  /** For whoever drives the run, now or later. */
  deliver(input: Input): Promise<void>;
  progress(progress: Progress): void;
}

/** What a worker passed to `ctx.progress`. */
export interface Progress {
  task: string;
  attemptId: string;
  data: unknown;
}
