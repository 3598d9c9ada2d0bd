import { createRequire } from "node:module";
import type * as Jsonc from "jsonc-parser";
import { lineAt, parseExactJson } from "../../machines/model/exact-json.ts";
import type { Json } from "../../machines/model/json.ts";
import { type Document, refuse, refuseDepth, type Source } from "./source.ts";

// A clean file needs nothing but JSON.parse, so this loads on first use.
const jsonc = (): typeof Jsonc => createRequire(import.meta.url)("jsonc-parser");

/** Parses JSON that may hold comments and trailing commas. */
export function parseJsonDocument(source: Source): Document {
  const { name, text, limits } = source;
  let value: Json;
  try {
    value = parseExactJson(text, name, limits.maxDepth);
  } catch {
    value = parseExactJson(toStrictJson(source), name, limits.maxDepth);
  }
  let root: Jsonc.Node | undefined;
  return {
    value,
    lineOf(path) {
      root ??= jsonc().parseTree(text, [], { allowTrailingComma: true });
      for (let length = path.length; root && length >= 0; length--) {
        const node = jsonc().findNodeAtLocation(root, path.slice(0, length));
        if (node) return lineAt(text, (node.parent?.type === "property" ? node.parent : node).offset);
      }
      return undefined;
    },
  };
}

/** Checks the syntax, and cuts out comments and trailing commas. Every line keeps its number. */
function toStrictJson(source: Source): string {
  const { text } = source;
  const cuts: [start: number, end: number][] = [];
  let depth = 0;
  let lastComma: number | undefined;

  const onValue = () => {
    lastComma = undefined;
  };
  const onBegin = (offset: number) => {
    if (++depth > source.limits.maxDepth) refuseDepth(source, offset);
    onValue();
  };
  const onEnd = () => {
    depth--;
    if (lastComma !== undefined) cuts.push([lastComma, lastComma + 1]);
    onValue();
  };
  const visitor: Jsonc.JSONVisitor = {
    onObjectBegin: onBegin,
    onArrayBegin: onBegin,
    onObjectEnd: onEnd,
    onArrayEnd: onEnd,
    onLiteralValue: onValue,
    onSeparator(separator, offset) {
      if (separator === ",") lastComma = offset;
    },
    onComment: (offset, length) => cuts.push([offset, offset + length]),
    onError(error, offset, length) {
      const found = length > 0 ? JSON.stringify(text.slice(offset, offset + Math.min(length, 40))) : "the end";
      const code = jsonc().printParseErrorCode(error);
      const words = code.replace(/\B(?=[A-Z])/g, " ").toLowerCase();
      refuse(source, offset, `not valid JSON: ${words} at ${found}. ${remedies[code] ?? "Correct it."}`);
    },
  };
  jsonc().visit(text, visitor, { allowTrailingComma: true });

  let strict = "";
  let from = 0;
  for (const [start, end] of cuts.sort((a, b) => a[0] - b[0])) {
    strict += text.slice(from, start) + text.slice(start, end).replace(/[^\n]+/g, " ");
    from = end;
  }
  return strict + text.slice(from);
}

const remedies: Record<string, string> = {
  InvalidSymbol: "Keys and text go in straight double quotes.",
  InvalidEscapeCharacter: "Write a backslash as \\\\.",
  InvalidCharacter: "Write a tab as \\t.",
  UnexpectedEndOfString: "Close the quotes, or write a line break as \\n.",
  CommaExpected: "Add the comma, or put a number with leading zeros in quotes.",
  CloseBraceExpected: "Check that the file is not cut short.",
  CloseBracketExpected: "Check that the file is not cut short.",
  EndOfFileExpected: "A file holds one value.",
};
