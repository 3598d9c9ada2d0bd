import { once } from "node:events";
import type { Writable } from "node:stream";
import type { StatelyInspectionEvent as Message } from "@statelyai/inspect";
import type { Feed } from "./feed.ts";

/** An inspector that falls this many events behind skips to each actor's latest state. */
const maxWaitingEvents = 50_000;
/** At the end, an inspector that takes nothing for this long is given up. */
const stalledMs = 2000;

/** Sends a feed to one inspector as server-sent events, no faster than it reads them. */
export class Stream {
  readonly #to: Writable;
  readonly #closed: Promise<unknown>;
  /** The feed's own messages, which are turned into text only as they are sent. Those before `#next` have been. */
  #waiting: Message[];
  #next = 0;
  #skipAt: number;
  #stall: NodeJS.Timeout | undefined;

  constructor(feed: Feed, to: Writable) {
    this.#to = to;
    this.#waiting = feed.backlog();
    this.#skipAt = this.#waiting.length + maxWaitingEvents;
    const stop = feed.follow((message) => {
      if (this.#waiting.push(message) >= this.#skipAt) this.#skip();
      this.#send();
    });
    this.#closed = once(to, "close").then(stop, stop);
    to.on("drain", () => {
      this.#stall?.refresh();
      this.#send();
    });
    this.#send();
  }

  /** Sends what is left, and closes. */
  async end(): Promise<void> {
    this.#stall = setTimeout(() => this.#to.destroy(), stalledMs);
    this.#send();
    await this.#closed;
    clearTimeout(this.#stall);
  }

  #send(): void {
    const to = this.#to;
    if (to.writableEnded || to.destroyed) return;
    while (this.#next < this.#waiting.length && !to.writableNeedDrain)
      to.write(`data: ${JSON.stringify(this.#waiting[this.#next++])}\n\n`);
    if (this.#next < this.#waiting.length) return;
    [this.#waiting, this.#next, this.#skipAt] = [[], 0, maxWaitingEvents];
    if (this.#stall) to.end("event: end\ndata:\n\n");
  }

  #skip(): void {
    const unsent = this.#waiting.slice(this.#next);
    const snapshots = unsent.filter(({ type }) => type === "@xstate.snapshot");
    const latest = new Map(snapshots.map((message) => [message.sessionId, message]));
    this.#waiting = [...unsent.filter(({ type }) => type === "@xstate.actor"), ...latest.values()];
    this.#next = 0;
    this.#skipAt = this.#waiting.length + maxWaitingEvents;
  }
}
