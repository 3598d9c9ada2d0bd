const longestText = 500;
const deepest = 8;
/** What one message may spend, in characters, on its event and its snapshot. */
const allowance = 16_000;

/** A small JSON copy of anything. What is left out is marked with an ellipsis. */
export function bound(value: unknown): unknown {
  let left = allowance;

  function copy(item: unknown, depth: number): unknown {
    left -= 8;
    if (typeof item === "string") {
      const text = item.length > longestText ? `${item.slice(0, longestText)}… (${item.length} characters)` : item;
      left -= text.length;
      return text;
    }
    if (typeof item !== "object" || item === null) return typeof item === "function" ? undefined : item;
    if (depth >= deepest) return "…";
    const plain: unknown = "toJSON" in item && typeof item.toJSON === "function" ? item.toJSON() : item;
    if (typeof plain !== "object" || plain === null) return copy(plain, depth);
    const entries: [string, unknown][] = [];
    for (const key of Array.isArray(plain) ? plain.keys() : Object.keys(plain)) {
      const child = (plain as Record<string, unknown>)[key];
      if (child === undefined) continue;
      if (left <= 0) {
        entries.push(["…", "…"]);
        break;
      }
      entries.push([String(copy(String(key), depth)), copy(child, depth + 1)]);
    }
    return Array.isArray(plain) ? entries.map(([, child]) => child) : Object.fromEntries(entries);
  }

  return copy(value, 0);
}
