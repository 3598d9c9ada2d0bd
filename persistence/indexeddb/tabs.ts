import { Watchers } from "../watchers.ts";

type News = { runId: string } | { holder: string };

/**
 * What the tabs and workers on one database know of each other. A holder is the name of a Web Lock, which the browser
 * frees when its tab ends. Outside a secure context there are no locks, and leases simply expire.
 */
export class Tabs {
  readonly watchers = new Watchers(() => this.#listen());
  readonly #name: string;
  readonly #locks: LockManager | undefined = globalThis.navigator?.locks;
  #holder: Promise<string | null> | undefined;
  #unlock: (() => void) | undefined;

  constructor(database: string) {
    this.#name = `restitch:${database}:`;
  }

  /** Resolves once the lock is held, so no lease ever names a lock that is yet to be taken. */
  holder(): Promise<string | null> {
    this.#holder ??= new Promise((resolve) => {
      if (!this.#locks) return resolve(null);
      const holder = this.#name + crypto.randomUUID();
      const hold = (): Promise<void> =>
        new Promise((unlock) => {
          this.#unlock = unlock;
          this.#send({ holder });
          resolve(holder);
        });
      this.#locks.request(holder, hold).catch(() => resolve(null));
    });
    return this.#holder;
  }

  /** Read the holders first: one that appears after this has looked at the locks must not be taken for dead. */
  async deadAmong(holders: (string | null | undefined)[]): Promise<(holder: string) => boolean> {
    const alive = holders.some(Boolean) ? await this.#alive() : undefined;
    const dead = new Set(holders.filter((holder) => holder && alive && !alive.includes(holder)));
    return (holder) => dead.has(holder);
  }

  announce(runId: string): void {
    // A listening channel also hears this store's own sends, but later.
    this.watchers.notify(runId);
    this.#send({ runId });
  }

  /** Freeing the lock says that the holder has stopped, so it is kept while any lease may name it. */
  close(holdsLeases: boolean): void {
    this.watchers.close();
    if (!holdsLeases) this.#unlock?.();
  }

  #send(news: News): void {
    const channel = new BroadcastChannel(this.#name);
    channel.postMessage(news);
    channel.close();
  }

  async #alive(): Promise<string[] | undefined> {
    const state = await this.#locks?.query().catch(() => undefined);
    return state?.held?.flatMap(({ name, mode }) => (mode === "exclusive" && name?.startsWith(this.#name) ? name : []));
  }

  #listen(): () => void {
    const stopping = new AbortController();
    const awaitEnd = (holder: string): void =>
      void this.#locks
        ?.request(holder, { mode: "shared", signal: stopping.signal }, () => this.watchers.notify(undefined))
        .catch(() => {});
    const channel = new BroadcastChannel(this.#name);
    channel.onmessage = ({ data }: MessageEvent<News>) =>
      "holder" in data ? awaitEnd(data.holder) : this.watchers.notify(data.runId);
    void this.#alive().then((holders) => holders?.forEach(awaitEnd));
    return () => {
      channel.close();
      stopping.abort();
    };
  }
}
