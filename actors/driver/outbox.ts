import type { Input } from "../../machines/model/inputs.ts";
import type { Store } from "../../persistence/store.ts";
import { decodeReply, type Envelope } from "./envelope.ts";
import { unknownRun } from "./replica.ts";

export type Letter = Envelope & { id: string };

/** What this process has to tell a run exactly once, whoever drives it. */
export class Outbox {
  readonly #store: Store;
  readonly #runId: string;
  /** Not offered to any driver yet. */
  fresh: Letter[] = [];
  /** Perhaps applied already. These go through the inbox, which knows an id that it has seen. */
  #doubtful: Letter[] = [];
  readonly #posted = new Map<string, Letter>();

  constructor(store: Store, runId: string) {
    this.#store = store;
    this.#runId = runId;
  }

  get size(): number {
    return this.fresh.length + this.#doubtful.length + this.#posted.size;
  }

  get awaitsReplies(): boolean {
    return this.#doubtful.length + this.#posted.size > 0;
  }

  resend(letters: readonly Letter[]): void {
    this.#doubtful.push(...letters.filter(({ id }) => !this.#posted.has(id)));
  }

  /** Posts letters to the run's inbox: all of them, or for a driver only those that it cannot take directly. */
  async post(which: "all" | "doubtful"): Promise<void> {
    if (which === "all") this.#doubtful.push(...this.fresh.splice(0));
    for (let letter = this.#doubtful[0]; letter; letter = this.#doubtful[0]) {
      const { outcome } = await this.#store.post(this.#runId, { id: letter.id, data: JSON.stringify(letter.input) });
      if (outcome === "missing") throw unknownRun(this.#runId);
      this.#posted.set(letter.id, letter);
      this.#doubtful.shift();
    }
  }

  /** The run's unread mail, from any process. */
  async readInbox(): Promise<Letter[]> {
    return (await this.#store.inbox(this.#runId)).map(({ id, data }) => ({ id, input: JSON.parse(data) as Input }));
  }

  /** Looks for replies, and gives a function that settles their letters. Call it once the state shows them applied. */
  async collect(): Promise<() => void> {
    const replies: [Letter, string][] = [];
    for (const letter of [...this.#posted.values()]) {
      const reply = await this.#store.reply(this.#runId, letter.id);
      if (reply !== undefined) replies.push([letter, reply]);
    }
    return () => {
      for (const [letter, reply] of replies) if (this.#posted.delete(letter.id)) letter.settle?.(decodeReply(reply));
    };
  }

  /** Rejects the letters that `drops` picks, and gives whether there were any. */
  reject(error: Error, drops: (letter: Letter) => boolean): boolean {
    const dropped = [...this.fresh, ...this.#doubtful, ...this.#posted.values()].filter(drops);
    this.fresh = this.fresh.filter((letter) => !drops(letter));
    this.#doubtful = this.#doubtful.filter((letter) => !drops(letter));
    for (const letter of dropped) {
      this.#posted.delete(letter.id);
      letter.settle?.(error);
    }
    return dropped.length > 0;
  }
}
