const none: readonly string[] = [];
/** Most nodes have a few neighbours, and a Set of those takes three times the memory of a list. */
const longestList = 8;

/** For each node, a set of others, in the order in which they were added. */
export class Edges {
  readonly #ends = new Map<string, readonly string[] | Set<string>>();

  from(id: string): Iterable<string> {
    return this.#ends.get(id) ?? none;
  }

  add(id: string, end: string): void {
    const ends = this.#ends.get(id) ?? none;
    if (ends instanceof Set) ends.add(end);
    else if (!ends.includes(end))
      this.#ends.set(id, ends.length < longestList ? ends.concat(end) : new Set(ends).add(end));
  }

  delete(id: string, end: string): void {
    const ends = this.#ends.get(id);
    if (ends instanceof Set) ends.delete(end);
    else if (ends)
      this.#ends.set(
        id,
        ends.filter((each) => each !== end),
      );
  }
}
