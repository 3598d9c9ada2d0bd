import type { Failure } from "../../machines/model/artifact.ts";
import {
  type FailureKind,
  isRestitchError,
  isTaskFailure,
  messageOf,
  TaskFailure,
} from "../../machines/model/errors.ts";
import { isRecord } from "../../machines/model/json.ts";

const longestMessage = 8000;
const passingCodes =
  /^(ECONN(RESET|REFUSED|ABORTED)|ETIMEDOUT|EPIPE|EAI_AGAIN|E(HOST|NET)(UNREACH|DOWN)|UND_ERR_(SOCKET|\w+_TIMEOUT))$/;
/** How browsers and Node word a `fetch` that got no response. */
const fetchFailed = /^(fetch failed|Failed to fetch|Load failed|NetworkError)/;

/** Failures that the runtime made, with the fields that a worker's own cannot have. */
const own = new WeakMap<Error, Failure>();

/** The error that carries a failure through a worker's code. */
export function errorFor(failure: Failure): TaskFailure {
  const error = new TaskFailure(failure.kind, failure.message, failure);
  own.set(error, failure);
  return error;
}

export const bounded = (text: string): string =>
  text.length > longestMessage ? `${text.slice(0, longestMessage)}... (cut)` : text;

/** Says by code alone what kind of failure an error is. What nothing here recognises is `rejected`. */
export function classify(error: unknown, now: number): Failure {
  const known = error instanceof Error ? own.get(error) : undefined;
  if (known) return known;
  const message = bounded(messageOf(error));
  // Misuse and limits come out the same on every attempt.
  if (isRestitchError(error)) return { kind: "refused", message, final: true };
  let cause = error;
  for (let depth = 0; depth < 5 && isRecord(cause); depth++, cause = cause.cause) {
    const found = recognise(cause, now);
    if (found) return { ...found, message };
  }
  return { kind: error instanceof TypeError && fetchFailed.test(message) ? "transient" : "rejected", message };
}

function recognise(error: Record<string, unknown>, now: number): Omit<Failure, "message"> | undefined {
  if (isTaskFailure(error)) {
    const { kind, blame, retryAfterMs } = error;
    return {
      kind,
      blame: typeof blame === "string" ? blame : undefined,
      retryAfterMs: Number.isFinite(retryAfterMs) ? retryAfterMs : undefined,
    };
  }
  const response = isRecord(error.response) ? error.response : {};
  const status = [error.status, error.statusCode, response.status, response.statusCode].find(
    (each) => typeof each === "number",
  );
  if (typeof status === "number" && status >= 400 && status < 600) {
    return {
      kind: kindOfStatus(status),
      retryAfterMs: retryAfterMs(error.headers ?? error.responseHeaders ?? response.headers, now),
    };
  }
  if (error.code === "ENOTFOUND") return { kind: "unavailable" };
  return error.name === "TimeoutError" || passingCodes.test(String(error.code)) ? { kind: "transient" } : undefined;
}

function kindOfStatus(status: number): FailureKind {
  if ([401, 403, 407].includes(status)) return "unauthorized";
  if ([404, 410, 501].includes(status)) return "unavailable";
  return status >= 500 || [408, 425, 429].includes(status) ? "transient" : "refused";
}

/** Retry-After is a number of seconds or a date. */
function retryAfterMs(headers: unknown, now: number): number | undefined {
  if (!isRecord(headers)) return undefined;
  const header =
    typeof headers.get === "function"
      ? headers.get("retry-after")
      : Object.entries(headers).find(([name]) => name.toLowerCase() === "retry-after")?.[1];
  const text = String(header ?? "").trim();
  const ms = /^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - now;
  return Number.isFinite(ms) ? Math.max(0, ms) : undefined;
}

/** The conventions of sysexits.h, `timeout` and shells. */
export function kindOfExit(exitCode: number | null): FailureKind {
  if (exitCode === null || exitCode === 75 || exitCode === 124) return "transient";
  if (exitCode === 77) return "unauthorized";
  return [69, 126, 127].includes(exitCode) ? "unavailable" : "rejected";
}
