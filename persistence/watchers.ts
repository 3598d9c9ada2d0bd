type Listener = (runId: string | undefined) => void;

/** The listeners of one store, which share one source of news from other processes. */
export class Watchers {
  readonly #subscriptions = new Set<{ listener: Listener }>();
  readonly #start: (() => () => void) | undefined;
  #stop: (() => void) | undefined;
  #closed = false;

  /** `start` runs when the first listener arrives, and the function it returns when the last one leaves. */
  constructor(start?: () => () => void) {
    this.#start = start;
  }

  add(listener: Listener): () => void {
    if (this.#closed) return () => {};
    const subscription = { listener };
    if (this.#subscriptions.add(subscription).size === 1) this.#stop = this.#start?.();
    return () => {
      if (this.#subscriptions.delete(subscription) && this.#subscriptions.size === 0) this.#stop?.();
    };
  }

  /** Listeners run in microtasks of their own, so that one that throws cannot fail the write it heard of. */
  notify(runId: string | undefined): void {
    for (const subscription of this.#subscriptions) {
      queueMicrotask(() => {
        if (this.#subscriptions.has(subscription)) subscription.listener(runId);
      });
    }
  }

  close(): void {
    if (this.#subscriptions.size > 0) this.#stop?.();
    this.#subscriptions.clear();
    this.#closed = true;
  }
}
