import type { Failure } from "../model/artifact.ts";
import type { Json } from "../model/json.ts";
import type { RunState } from "../model/state.ts";
import { storedValue } from "./versions.ts";

/** An earlier failure, rejection or invalidation of a task. */
export interface Feedback extends Pick<Failure, "kind" | "message" | "issues"> {
  /** The attempt that it is about. */
  attempt: number;
  source: NonNullable<Failure["source"]> | "worker";
  /** The value that was found wanting, if there was one. */
  output?: Json;
  /** What a person answered, for a missing input. */
  answer?: Json;
}

export const feedbackOf = (state: RunState, id: string): Feedback[] =>
  (state.node(id).context.feedback ?? []).map(
    ({ attempt, kind, message, source, issues, rejected, answer }): Feedback => ({
      attempt,
      kind,
      message,
      source: source ?? "worker",
      ...(issues && { issues }),
      ...(rejected !== undefined && { output: storedValue(state, rejected) }),
      ...(answer !== undefined && { answer: storedValue(state, answer) }),
    }),
  );
