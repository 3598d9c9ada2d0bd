import { type Schema, Validator } from "@cfworker/json-schema";
import { messageOf } from "./errors.ts";
import type { Json } from "./json.ts";

/** Why a value does not fit a JSON Schema, if it does not. Questions store their schemas, so any process can check. */
export function misfit(schema: Json, value: Json): string | undefined {
  try {
    // The validator marks the schema that it is given, and ours is frozen.
    const { errors } = new Validator(JSON.parse(JSON.stringify(schema)) as Schema, "2020-12").validate(value);
    const error = errors.at(-1);
    return error && `${error.instanceLocation === "#" ? "" : `at ${error.instanceLocation.slice(1)}, `}${error.error}`;
  } catch (error) {
    return `the schema itself cannot be used (${messageOf(error)})`;
  }
}
