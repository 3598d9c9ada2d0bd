/** An object from outside, none of whose fields can be relied on. */
export type Loose = Record<string, unknown>;

export const isObject = (value: unknown): value is Loose =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const objectOf = (value: unknown): Loose => (isObject(value) ? value : {});
export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

/** Each false start may scan to the end of the text, so their number is bounded. */
const maxFalseStarts = 200;

/** The outermost JSON objects in a text, whatever prose or code fences surround them. */
export function jsonObjectsIn(text: string): Loose[] {
  const found: Loose[] = [];
  const opening = /\{\s*"/g;
  let falseStarts = 0;
  for (let match = opening.exec(text); match && falseStarts < maxFalseStarts; match = opening.exec(text)) {
    const end = endOfObject(text, match.index);
    try {
      found.push(JSON.parse(text.slice(match.index, end)));
      opening.lastIndex = end;
    } catch {
      falseStarts++;
    }
  }
  return found;
}

function endOfObject(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === '"') inString = !inString;
    else if (inString) at += char === "\\" ? 1 : 0;
    else if (char === "{") depth++;
    else if (char === "}" && --depth === 0) return at + 1;
  }
  return start;
}
