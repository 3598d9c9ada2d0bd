import * as z from "zod/mini";
import { RestitchError } from "../machines/model/errors.ts";
import { brief, conform } from "../machines/model/schema.ts";

export function needId(id: unknown, what: string): string {
  if (typeof id === "string" && id !== "") return id;
  throw new RestitchError("invalid_argument", `The ${what} must be text that is not empty, not ${brief(id)}.`);
}

/** Checks the options of a call, so that a misspelt one is refused rather than ignored. */
export function needOptions<S extends z.core.$ZodShape>(shape: S, options: unknown, call: string) {
  return conform(z.partial(z.strictObject(shape)), options ?? {}, `${call}() call`, "invalid_argument");
}

export const signalSchema = z.instanceof(AbortSignal);
