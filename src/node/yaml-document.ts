import { EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import { duplicateKeyProblem, lineAt, numberProblem } from "../../machines/model/exact-json.ts";
import type { Json } from "../../machines/model/json.ts";
import { type Document, refuse, refuseDepth, type Source, type ValuePath } from "./source.ts";
import { type ValueEvent, YamlTree } from "./yaml-tree.ts";

interface Entry {
  key: number;
  value: number;
  merged: boolean;
}

/** The plain scalars that YAML 1.2 takes for something other than text. */
const nullWord = /^(|~|null|Null|NULL)$/;
const booleanWord = /^(true|True|TRUE|false|False|FALSE)$/;
const numberWord =
  /^([-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|\.(inf|Inf|INF))|0o[0-7]+|0x[\da-fA-F]+|\.(nan|NaN|NAN))$/;
const plainDecimal = /^-?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

const wordsOfTag = new Map([
  ["!!null", nullWord],
  ["!!bool", booleanWord],
  ["!!int", numberWord],
  ["!!float", numberWord],
]);

/** Parses YAML into JSON values. Keys, and scalars where `isText` holds, are read as written. */
export function parseYamlDocument(source: Source, isText: (path: ValuePath) => boolean): Document {
  // The syntax takes many times the memory of the value, so it is parsed again if a line is asked for.
  let forLines: Reader | undefined;
  return {
    value: new Reader(source, isText).read(),
    lineOf(path) {
      forLines ??= new Reader(source, isText);
      return forLines.lineOf(path);
    },
  };
}

/** Stands in for the library's constructor, which can neither keep a scalar's spelling nor say where a value was. */
class Reader {
  readonly #source: Source;
  readonly #tree: YamlTree;
  readonly #isText: (path: ValuePath) => boolean;
  readonly #path: (string | number)[] = [];
  #aliasValues = 0;
  #textLength = 0;

  constructor(source: Source, isText: (path: ValuePath) => boolean) {
    this.#tree = new YamlTree(source);
    this.#source = this.#tree.source;
    this.#isText = isText;
  }

  read(node = this.#tree.root, isCopy = false): Json {
    const tree = this.#tree;
    const copied = isCopy || tree.isAlias(node);
    if (copied) this.#countCopies(1, node);
    const event = tree.eventOf(node);
    if (event.type === EVENT_ID.SCALAR) return this.#scalar(node, event);
    if (this.#path.length >= this.#source.limits.maxDepth) refuseDepth(this.#source, tree.offsetOf(node));
    const isList = event.type === EVENT_ID.SEQUENCE;
    if (event.tagStart >= 0 && this.#tagOf(event) !== (isList ? "!!seq" : "!!map")) this.#refuseTag(node);

    const readAt = (step: string | number, child: number, merged: boolean) => {
      this.#path.push(step);
      const value = this.read(child, copied || merged);
      this.#path.pop();
      return value;
    };
    if (isList) return tree.childrenOf(node).map((item, index) => readAt(index, item, false));
    const entries = Array.from(this.#entries(node, true), ([name, { key, value, merged }]) => {
      this.#countText(name, key);
      return [name, readAt(name, value, merged)];
    });
    return Object.fromEntries(entries);
  }

  lineOf(path: ValuePath): number {
    const tree = this.#tree;
    let [place, node] = [tree.root, tree.root];
    for (const step of path) {
      const { type } = tree.eventOf(node);
      const item = type === EVENT_ID.SEQUENCE ? tree.childrenOf(node)[Number(step)] : undefined;
      const entry = type === EVENT_ID.MAPPING ? this.#entries(node, false).get(String(step)) : undefined;
      if (entry) [place, node] = [entry.key, entry.value];
      else if (item !== undefined) [place, node] = [item, item];
      else break;
    }
    return lineAt(this.#source.text, tree.offsetOf(place));
  }

  /** A map's entries with merge keys applied: its own keys win, then those of the earliest merged map. */
  #entries(map: number, counted: boolean, depth = 0): Map<string, Entry> {
    const tree: YamlTree = this.#tree;
    if (depth > this.#source.limits.maxDepth) refuseDepth(this.#source, tree.offsetOf(map));
    const entries = new Map<string, Entry>();
    const children = tree.childrenOf(map);
    let hasMerged = false;
    for (let at = 0; at < children.length; at += 2) {
      const [key, value] = [children[at], children[at + 1]] as [number, number];
      const event = tree.eventOf(key);
      if (event.type !== EVENT_ID.SCALAR || event.valueStart < 0)
        tree.refuse(key, "a key must be text. If these brackets are meant as text, use quotes.");
      if (event.tagStart >= 0 && this.#tagOf(event) !== "!!str") this.#refuseTag(key);
      const name = getScalarValue(this.#source.text, event);
      if (event.style === SCALAR_STYLE.PLAIN && /^[\u00A0\u3000]/.test(name))
        tree.refuse(
          key,
          "the line is indented with no-break or full-width spaces, which YAML takes for text. Retype it.",
        );
      const isMerge = name === "<<" && event.style === SCALAR_STYLE.PLAIN && event.tagStart < 0;
      if (isMerge ? hasMerged : entries.get(name)?.merged === false) tree.refuse(key, duplicateKeyProblem(name));
      if (!isMerge) {
        entries.set(name, { key, value, merged: false });
        continue;
      }
      hasMerged = true;
      for (const base of tree.eventOf(value).type === EVENT_ID.SEQUENCE ? tree.childrenOf(value) : [value]) {
        if (tree.eventOf(base).type !== EVENT_ID.MAPPING)
          tree.refuse(key, "<< merges maps only. Give it an alias of a map, or a list of them.");
        const inherited = this.#entries(base, counted, depth + 1);
        if (counted) this.#countCopies(1 + inherited.size, key);
        for (const [each, entry] of inherited) if (!entries.has(each)) entries.set(each, { ...entry, merged: true });
      }
    }
    return entries;
  }

  #scalar(node: number, event: ScalarEvent): Json {
    const written = getScalarValue(this.#source.text, event);
    this.#countText(written, node);
    const tag = this.#tagOf(event);
    if (tag === "!!str" || (tag === "" && event.style !== SCALAR_STYLE.PLAIN)) return written;
    if (tag !== "" && !wordsOfTag.get(tag)?.test(written)) this.#refuseTag(node);
    if (nullWord.test(written)) return null;
    const isBoolean = booleanWord.test(written);
    if (!(isBoolean || numberWord.test(written)) || this.#isText(this.#path)) return written;
    if (isBoolean) return /^t/i.test(written);
    // Spellings such as 007, +49 and 0x1F are as often text as they are numbers.
    const problem = plainDecimal.test(written)
      ? numberProblem(written)
      : `${written} is not a plain decimal number. Write it as one, or put it in quotes to keep it as text.`;
    return problem ? this.#tree.refuse(node, problem) : Number(written);
  }

  #tagOf({ tagStart, tagEnd }: ValueEvent): string {
    return tagStart < 0 ? "" : this.#source.text.slice(tagStart, tagEnd);
  }

  #refuseTag(node: number): never {
    const tag = this.#tagOf(this.#tree.eventOf(node));
    return this.#tree.refuse(node, `the tag ${tag} gives no JSON value here. Remove it, or put the text in quotes.`);
  }

  #countCopies(count: number, node: number): void {
    const { maxAliasValues } = this.#source.limits;
    this.#aliasValues += count;
    if (this.#aliasValues <= maxAliasValues) return;
    const problem = `aliases expand to over ${maxAliasValues} values. Use fewer, or raise maxAliasValues.`;
    refuse(this.#source, this.#tree.offsetOf(node), problem, "limit_exceeded");
  }

  #countText(text: string, node: number): void {
    const { maxPlanBytes } = this.#source.limits;
    this.#textLength += text.length;
    if (this.#textLength <= maxPlanBytes) return;
    const problem = `aliases expand the file to over ${maxPlanBytes} bytes. Use fewer, or raise maxPlanBytes.`;
    refuse(this.#source, this.#tree.offsetOf(node), problem, "limit_exceeded");
  }
}
