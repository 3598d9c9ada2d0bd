import { messageOf, RestitchError } from "./errors.ts";
import type { Json } from "./json.ts";

/**
 * Parses strict JSON, and refuses what `JSON.parse` would change silently: a duplicate key, or a number that a double
 * cannot hold. Errors begin with `what`.
 */
export function parseExactJson(text: string, what: string, maxDepth = Number.POSITIVE_INFINITY): Json {
  const json = text.replace(/^\uFEFF/, "");
  // Scanning comes first so that endless nesting is never built, but its finding means nothing if the syntax is bad.
  const loss = findLoss(json, what, maxDepth);
  let value: Json;
  try {
    value = JSON.parse(json);
  } catch (cause) {
    const reason = json.trim() === "" ? "it is empty" : messageOf(cause).replace(/\s+/g, " ");
    const position = /at position (\d+)( \(line.*)?$/.exec(reason);
    const place = position ? `${what}, line ${lineAt(json, Number(position[1]))},` : what;
    throw new RestitchError("invalid_value", `${place} is not valid JSON: ${reason}.`, { cause });
  }
  if (loss) throw new RestitchError("invalid_value", `${what}, line ${lineAt(json, loss.offset)}: ${loss.problem}`);
  return value;
}

/** Says why a decimal literal would not survive as a double, if it would not. Fractions may round, as everywhere. */
export function numberProblem(literal: string): string | undefined {
  const size = Math.abs(Number(literal));
  if (size > 0 && size <= Number.MAX_SAFE_INTEGER) return undefined;
  const survives =
    size === 0
      ? significantDigits(literal) === ""
      : Number.isFinite(size) &&
        (/e/i.test(literal) || significantDigits(literal) === significantDigits(size.toExponential()));
  if (survives) return undefined;
  return `the number ${shorten(literal)} would become ${Number(literal)}. Put it in quotes to keep it as text.`;
}

export const duplicateKeyProblem = (key: string): string =>
  `the key ${shorten(JSON.stringify(key))} appears twice in one object. Remove or rename one.`;

/** The line, counted from 1, that holds an offset. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

const shorten = (text: string): string => (text.length > 60 ? `${text.slice(0, 60)}…` : text);

const significantDigits = (literal: string): string =>
  /[1-9](\d*[1-9])?/.exec(literal.replace(/e.*|\./gi, ""))?.[0] ?? "";

function findLoss(text: string, what: string, maxDepth: number): { offset: number; problem: string } | undefined {
  const number = /[-+.\deE]+/y;
  const openKeys: (Set<string> | undefined)[] = [];
  let stringStart = 0;
  let stringEnd = 0;
  let loss: { offset: number; problem: string } | undefined;
  for (let at = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (char === '"') {
      stringStart = at++;
      while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
      stringEnd = at;
    } else if (char === ":" && openKeys.length > 0) {
      const key = unescaped(text.slice(stringStart + 1, stringEnd));
      const keys = openKeys[openKeys.length - 1] ?? new Set();
      if (keys.has(key)) loss ??= { offset: stringStart, problem: duplicateKeyProblem(key) };
      openKeys[openKeys.length - 1] = keys.add(key);
      stringEnd = stringStart;
    } else if (char === "{" || char === "[") {
      if (openKeys.push(undefined) <= maxDepth) continue;
      const problem = `it nests deeper than ${maxDepth} levels. Flatten it.`;
      throw new RestitchError("limit_exceeded", `${what}, line ${lineAt(text, at)}: ${problem}`);
    } else if (char === "}" || char === "]") {
      openKeys.pop();
    } else if (char === "-" || (char >= "0" && char <= "9")) {
      number.lastIndex = at;
      number.test(text);
      const problem = loss ? undefined : numberProblem(text.slice(at, number.lastIndex));
      if (problem) loss = { offset: at, problem };
      at = number.lastIndex - 1;
    }
  }
  return loss;
}

function unescaped(key: string): string {
  try {
    return key.includes("\\") ? JSON.parse(`"${key}"`) : key;
  } catch {
    // Parsing the whole text reports the bad escape.
    return key;
  }
}
