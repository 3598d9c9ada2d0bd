import {
  type AliasEvent,
  EVENT_ID,
  type Event,
  type MappingEvent,
  type ScalarEvent,
  type SequenceEvent,
} from "js-yaml";
import { RestitchError } from "../../machines/model/errors.ts";
import { refuse, type Source } from "./source.ts";
import { parseYamlEvents } from "./yaml-events.ts";

export type ValueEvent = ScalarEvent | SequenceEvent | MappingEvent;

/** A file's one YAML 1.2 document. A node is the index of its event, which spares a large file a tree of objects. */
export class YamlTree {
  readonly root: number;
  readonly source: Source;
  readonly #events: Event[];
  /** For a collection, the index after its last event. For an alias, the node that it stands for. */
  readonly #links: Int32Array;

  constructor(saved: Source) {
    const { source, events } = parseYamlEvents(saved);
    this.source = source;
    this.#events = events;
    this.#links = new Int32Array(this.#events.length);
    const [root, second] = this.#link().filter((node) => !this.#isBlank(node));
    if (root === undefined)
      throw new RestitchError("unreadable_file", `${source.name} is empty but for comments. Write JSON or YAML in it.`);
    if (second !== undefined) {
      const marker = source.text.lastIndexOf("\n---", this.offsetOf(second));
      const offset = marker < this.offsetOf(root) ? this.offsetOf(second) : marker + 1;
      refuse(source, offset, "a second YAML document starts here. Keep one document in a file.");
    }
    this.root = root;
  }

  isAlias(node: number): boolean {
    return this.#events[node]?.type === EVENT_ID.ALIAS;
  }

  /** What a node is, or for an alias what it stands for. */
  eventOf(node: number): ValueEvent {
    return this.#events[this.#resolve(node)] as ValueEvent;
  }

  /** A list's items, or a map's keys and values in turns. */
  childrenOf(node: number): number[] {
    const children: number[] = [];
    for (let at = this.#resolve(node) + 1; this.#events[at]?.type !== EVENT_ID.POP; ) {
      children.push(at);
      at = isCollection(this.#events[at]) ? (this.#links[at] as number) : at + 1;
    }
    return children;
  }

  /** Where a node begins. One that was left out has no place, and takes that of the node before it. */
  offsetOf(node: number): number {
    for (let at = node; at >= 0; at--) {
      const { start = -1, valueStart = -1, anchorStart = -1, tagStart = -1 } = this.#events[at] as Places;
      const offset = [tagStart, anchorStart, start, valueStart].find((each) => each >= 0);
      if (offset !== undefined) return offset;
    }
    return 0;
  }

  refuse(node: number, problem: string): never {
    return refuse(this.source, this.offsetOf(node), problem);
  }

  #resolve(node: number): number {
    return this.isAlias(node) ? (this.#links[node] as number) : node;
  }

  /** A stray `---` makes a document with nothing in it. */
  #isBlank(node: number): boolean {
    const event = this.#events[node];
    return event?.type === EVENT_ID.SCALAR && event.valueStart < 0;
  }

  /** Finds where each collection ends and ties each alias to the latest anchor of its name. Gives the documents' roots. */
  #link(): number[] {
    const { text } = this.source;
    const anchors = new Map<string, number>();
    const open: number[] = [];
    const roots: number[] = [];
    for (const [at, event] of this.#events.entries()) {
      if (event.type === EVENT_ID.POP) this.#links[open.pop() as number] = at + 1;
      else if (event.type === EVENT_ID.DOCUMENT) {
        if (event.directives.some((each) => each.kind === "yaml" && each.version !== "1.2")) {
          const problem = "YAML 1.1 gives `no` and `010` other meanings. Remove the %YAML line to read it as YAML 1.2.";
          refuse(this.source, text.indexOf("%YAML"), problem);
        }
        open.push(at);
        roots.push(at + 1);
      } else if (event.type === EVENT_ID.ALIAS) this.#links[at] = this.#targetOf(at, event, anchors);
      else {
        if (event.anchorStart >= 0) anchors.set(text.slice(event.anchorStart, event.anchorEnd), at);
        if (isCollection(event)) open.push(at);
      }
    }
    return roots;
  }

  #targetOf(node: number, alias: AliasEvent, anchors: Map<string, number>): number {
    const name = this.source.text.slice(alias.anchorStart, alias.anchorEnd);
    const target = anchors.get(name);
    if (target === undefined)
      this.refuse(node, `*${name} has no anchor before it. Add one, or put the text in quotes.`);
    const isOpen = isCollection(this.#events[target]) && this.#links[target] === 0;
    return isOpen ? this.refuse(node, `*${name} lies inside its own anchor. Move it out.`) : target;
  }
}

type Places = Partial<Record<"start" | "valueStart" | "anchorStart" | "tagStart", number>>;

const isCollection = (event: Event | undefined): boolean =>
  event?.type === EVENT_ID.SEQUENCE || event?.type === EVENT_ID.MAPPING;
