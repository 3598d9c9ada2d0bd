/** A first-in, first-out queue that holds each id at most once. */
export class Agenda {
  #ids: string[] = [];
  #next = 0;
  readonly #members = new Set<string>();

  get size(): number {
    return this.#members.size;
  }

  add(id: string): void {
    if (this.#members.size < this.#members.add(id).size) this.#ids.push(id);
  }

  peek(): string | undefined {
    return this.#ids[this.#next];
  }

  take(): string | undefined {
    const id = this.#ids[this.#next];
    if (id === undefined) return undefined;
    this.#members.delete(id);
    if (++this.#next === this.#ids.length) [this.#ids, this.#next] = [[], 0];
    return id;
  }
}

interface Due<K> {
  key: K;
  at: number;
}

/** At most one time for each key, with the earliest at hand. */
export class Deadlines<K> {
  readonly #times = new Map<K, number>();
  /** A binary heap. Entries that `#times` no longer agrees with are dropped when they surface. */
  #heap: Due<K>[] = [];

  set(key: K, at: number | undefined): void {
    if (this.#times.get(key) === at) return;
    if (at === undefined) this.#times.delete(key);
    else this.#push({ key, at });
    if (this.#times.size === 0) this.#heap = [];
  }

  next(): number | undefined {
    for (let top = this.#heap[0]; top; top = this.#heap[0]) {
      if (this.#times.get(top.key) === top.at) return top.at;
      this.#pop();
    }
    return undefined;
  }

  /** Removes and gives the keys that are due, earliest first. */
  takeDue(now: number): K[] {
    const keys: K[] = [];
    while ((this.next() ?? Number.POSITIVE_INFINITY) <= now) {
      const { key } = this.#pop();
      this.#times.delete(key);
      keys.push(key);
    }
    return keys;
  }

  #push(entry: Due<K>): void {
    this.#times.set(entry.key, entry.at);
    const heap = this.#heap;
    let index = heap.length;
    for (let parent = heap[(index - 1) >> 1]; parent && parent.at > entry.at; parent = heap[(index - 1) >> 1]) {
      heap[index] = parent;
      index = (index - 1) >> 1;
    }
    heap[index] = entry;
  }

  #pop(): Due<K> {
    const heap = this.#heap;
    const top = heap[0] as Due<K>;
    const last = heap.pop() as Due<K>;
    const timeAt = (index: number): number => heap[index]?.at ?? Number.POSITIVE_INFINITY;
    for (let index = 0; index < heap.length; ) {
      const child = 2 * index + (timeAt(2 * index + 2) < timeAt(2 * index + 1) ? 2 : 1);
      const sinks = timeAt(child) < last.at;
      heap[index] = sinks ? (heap[child] as Due<K>) : last;
      index = sinks ? child : heap.length;
    }
    return top;
  }
}
