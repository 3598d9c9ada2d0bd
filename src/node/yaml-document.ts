import { type Alias, isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import { duplicateKeyProblem, lineAt, numberProblem } from "../../machines/model/exact-json.ts";
import type { Json } from "../../machines/model/json.ts";
import { type Document, refuse, refuseDepth, type Source, type ValuePath } from "./source.ts";
import { parseYamlTree } from "./yaml-syntax.ts";

type ValueNode = Exclude<ParsedNode, Alias.Parsed>;

interface Entry {
  offset: number;
  node: ParsedNode | null;
  merged: boolean;
}

/** Parses YAML into JSON values. Keys, and scalars where `isText` holds, are read as written. */
export function parseYamlDocument(source: Source, isText: (path: ValuePath) => boolean): Document {
  const root = parseYamlTree(source);
  const reader = new TreeReader(source, root, isText);
  return { value: reader.read(root), lineOf: (path) => lineAt(source.text, reader.offsetOf(root, path)) };
}

/** Stands in for the library's `toJS`, which resolves aliases in quadratic time and cannot keep a scalar's spelling. */
class TreeReader {
  readonly #source: Source;
  readonly #isText: (path: ValuePath) => boolean;
  readonly #targets = new Map<ParsedNode, ValueNode>();
  readonly #path: (string | number)[] = [];
  #aliasValues = 0;
  #textLength = 0;

  constructor(source: Source, root: ParsedNode, isText: (path: ValuePath) => boolean) {
    this.#source = source;
    this.#isText = isText;
    this.#link(root, new Map(), new Set());
  }

  read(given: ParsedNode | null, isCopy = false): Json {
    const copied = isCopy || isAlias(given);
    if (copied) this.#countCopies(1, given?.range[0] ?? 0);
    const node = this.#resolve(given);
    if (!node) return null;
    if (isScalar(node)) return this.#scalar(node);
    if (this.#path.length >= this.#source.limits.maxDepth) refuseDepth(this.#source, node.range[0]);

    const readAt = (step: string | number, child: ParsedNode | null, merged: boolean) => {
      this.#path.push(step);
      const value = this.read(child, copied || merged);
      this.#path.pop();
      return value;
    };
    if (isSeq(node)) return node.items.map((item, index) => readAt(index, item, false));
    const entries = Array.from(this.#entries(node, true), ([key, entry]) => {
      this.#countText(key, entry.offset);
      return [key, readAt(key, entry.node, entry.merged)];
    });
    return Object.fromEntries(entries);
  }

  offsetOf(root: ParsedNode, path: ValuePath): number {
    let node = this.#resolve(root);
    let offset = root.range[0];
    for (const step of path) {
      const item = isSeq(node) ? node.items[Number(step)] : undefined;
      const entry = isMap(node) ? this.#entries(node, false).get(String(step)) : undefined;
      offset = item?.range[0] ?? entry?.offset ?? offset;
      node = this.#resolve(item ?? entry?.node);
    }
    return offset;
  }

  /** Ties each alias to the latest anchor of its name. */
  #link(node: ParsedNode | null, anchors: Map<string, ValueNode>, open: Set<ValueNode>): void {
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (!target) this.#refuse(node, `*${node.source} has no anchor before it. Add one, or put the text in quotes.`);
      if (open.has(target)) this.#refuse(node, `*${node.source} lies inside its own anchor. Move it out.`);
      this.#targets.set(node, target);
    } else if (node) {
      if (node.anchor) anchors.set(node.anchor, node);
      if (isScalar(node)) return;
      open.add(node);
      const children = isMap(node) ? node.items.flatMap((pair) => [pair.key, pair.value]) : node.items;
      for (const child of children) this.#link(child, anchors, open);
      open.delete(node);
    }
  }

  #resolve(node: ParsedNode | null | undefined): ValueNode | undefined {
    return isAlias(node) ? this.#targets.get(node) : (node ?? undefined);
  }

  /** A map's entries with merge keys applied: its own keys win, then those of the earliest merged map. */
  #entries(map: YAMLMap.Parsed, counted: boolean, depth = 0): Map<string, Entry> {
    if (depth > this.#source.limits.maxDepth) refuseDepth(this.#source, map.range[0]);
    const entries = new Map<string, Entry>();
    let hasMerged = false;
    for (const pair of map.items) {
      const key = this.#resolve(pair.key);
      if (!isScalar(key) || (key.type === "PLAIN" && key.source === "")) {
        this.#refuse(key ? pair.key : map, "a key must be text. If these brackets are meant as text, use quotes.");
      }
      const isMerge = key.type === "PLAIN" && key.source === "<<" && !key.tag;
      const isRepeat = isMerge ? hasMerged : entries.get(key.source)?.merged === false;
      if (isRepeat) this.#refuse(pair.key, duplicateKeyProblem(key.source));
      if (!isMerge) {
        entries.set(key.source, { offset: pair.key.range[0], node: pair.value, merged: false });
        continue;
      }
      hasMerged = true;
      const value = this.#resolve(pair.value);
      for (const item of isSeq(value) ? value.items : [value]) {
        const base = this.#resolve(item);
        if (!isMap(base)) this.#refuse(pair.key, "<< merges maps only. Give it an alias of a map, or a list of them.");
        const inherited = this.#entries(base, counted, depth + 1);
        if (counted) this.#countCopies(1 + inherited.size, pair.key.range[0]);
        for (const [name, entry] of inherited) if (!entries.has(name)) entries.set(name, { ...entry, merged: true });
      }
    }
    return entries;
  }

  #scalar(node: Scalar.Parsed): Json {
    const { value, source: written } = node;
    this.#countText(written, node.range[0]);
    if (typeof value === "string" || value === null) return value;
    if (this.#isText(this.#path)) return written;
    if (typeof value === "boolean") return value;
    // Spellings such as 007, +49 and 0x1F are as often text as they are numbers.
    const problem = /^-?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(written)
      ? numberProblem(written)
      : `${written} is not a plain decimal number. Write it as one, or put it in quotes to keep it as text.`;
    return problem ? this.#refuse(node, problem) : Number(written);
  }

  #countCopies(count: number, offset: number): void {
    const { maxAliasValues } = this.#source.limits;
    this.#aliasValues += count;
    if (this.#aliasValues <= maxAliasValues) return;
    const problem = `aliases expand to over ${maxAliasValues} values. Use fewer, or raise maxAliasValues.`;
    refuse(this.#source, offset, problem, "limit_exceeded");
  }

  #countText(text: string, offset: number): void {
    const { maxFileBytes } = this.#source.limits;
    this.#textLength += text.length;
    if (this.#textLength <= maxFileBytes) return;
    const problem = `aliases expand the file to over ${maxFileBytes} bytes. Use fewer, or raise maxFileBytes.`;
    refuse(this.#source, offset, problem, "limit_exceeded");
  }

  #refuse(node: ParsedNode, problem: string): never {
    return refuse(this.#source, node.range[0], problem);
  }
}
