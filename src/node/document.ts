import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { extname } from "node:path";
import { isRestitchError, messageOf, RestitchError } from "../../machines/model/errors.ts";
import { defaultMaxJsonValues, unfence } from "../../machines/model/exact-json.ts";
import { deepest, defaultLimits as runtimeLimits } from "../../machines/model/policy.ts";
import { decode } from "./encoding.ts";
import { parseJsonDocument } from "./json-document.ts";
import type { Document, DocumentLimits, ValuePath } from "./source.ts";

const defaultLimits: DocumentLimits = {
  maxPlanBytes: runtimeLimits.maxPlanBytes,
  maxJsonValues: defaultMaxJsonValues,
  maxYamlMarks: 4_000_000,
  maxDepth: runtimeLimits.maxDepth,
  maxAliasValues: 5_000_000,
};

/**
 * Reads a JSON or YAML file as people save it. What is ambiguous is refused with its line, except where `isText` says
 * that only text makes sense: there a YAML `007` or `true` is read as written.
 */
export async function readDocument(
  path: string,
  givenLimits: Partial<DocumentLimits> = {},
  isText: (path: ValuePath) => boolean = () => false,
): Promise<Document> {
  const limits = withDefaults(givenLimits);
  const { text: saved, problem } = decode(await readBytes(path, limits.maxPlanBytes));
  if (problem || saved.includes("\0")) {
    throw new RestitchError("unreadable_file", `${path}: ${problem ?? "it holds NUL bytes"}. Save it as UTF-8 text.`);
  }
  const { text, language } = unfence(saved.replace(/\r\n?/g, "\n"));
  if (text.trim() === "") throw new RestitchError("unreadable_file", `${path} is empty. Write JSON or YAML in it.`);

  const source = { name: path, text, limits };
  if (isJson(language || extname(path).slice(1), text)) return parseJsonDocument(source);
  const { parseYamlDocument } = await import("./yaml-document.ts");
  return parseYamlDocument(source, isText);
}

function withDefaults(given: Partial<DocumentLimits>): DocumentLimits {
  const limits = { ...defaultLimits };
  for (const name of Object.keys(limits) as (keyof DocumentLimits)[]) {
    const value = given[name] ?? limits[name];
    if (typeof value !== "number" || !(value >= 0)) {
      throw new RestitchError("invalid_argument", `The limit ${name} is ${value}. Give a number, 0 or more.`);
    }
    limits[name] = value;
  }
  if (limits.maxDepth > deepest)
    throw new RestitchError("invalid_argument", `The limit maxDepth is ${limits.maxDepth}. Give at most ${deepest}.`);
  return limits;
}

async function readBytes(path: string, maxBytes: number): Promise<Buffer> {
  const checkSize = (bytes: number) => {
    if (bytes <= maxBytes) return;
    const remedy = "Move large values out of it, or raise maxPlanBytes.";
    throw new RestitchError("limit_exceeded", `${path} is over the limit of ${maxBytes} bytes. ${remedy}`);
  };
  try {
    const stats = await stat(path);
    if (stats.isDirectory()) throw new RestitchError("unreadable_file", `${path} is a folder. Name a file in it.`);
    checkSize(stats.size);
    // A pipe has no size until it is read.
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of createReadStream(path, { highWaterMark: 1024 * 1024 })) {
      bytes += chunk.length;
      checkSize(bytes);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (cause) {
    if (isRestitchError(cause)) throw cause;
    const isAbsent = (cause as NodeJS.ErrnoException).code === "ENOENT";
    const problem = isAbsent ? "does not exist" : `cannot be read (${messageOf(cause)})`;
    throw new RestitchError("unreadable_file", `${path} ${problem}. Check the path.`, { cause });
  }
}

function isJson(label: string, text: string): boolean {
  if (/^ya?ml$/i.test(label)) return false;
  return /^json[c5]?$/i.test(label) || /^\s*([{[]|\/[/*])/.test(text);
}
