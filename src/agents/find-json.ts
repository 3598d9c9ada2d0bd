/** Braces and brackets in prose are common, so only one that goes on as JSON would is taken for the start of a value. */
const opening = /\{\s*["}]|\[\s*(?:["{[\]\d-]|true\b|false\b|null\b)/g;

function parse(text: string): { value: unknown } | { problem: string } {
  try {
    return { value: JSON.parse(text) };
  } catch (error) {
    return { problem: `The JSON is malformed: ${(error as Error).message}.` };
  }
}

/** The index after the bracket that closes the one at `start`. */
function endOf(text: string, start: number): number | undefined {
  let depth = 0;
  let isInString = false;
  for (let index = start; index < text.length; index++) {
    const char = text[index];
    if (char === '"') isInString = !isInString;
    else if (isInString) index += char === "\\" ? 1 : 0;
    else if (char === "{" || char === "[") depth++;
    else if ((char === "}" || char === "]") && --depth === 0) return index + 1;
  }
  return undefined;
}

/**
 * The outermost JSON values in a model's answer, whatever prose or code fences surround them. Nothing is guessed:
 * a value that breaks off is a problem, since closing it would pass half a plan for a whole one.
 */
export function findJson(answer: string): { values: unknown[]; problem?: string } {
  const text = answer.replace(/^\s*<think>[\s\S]*?<\/think>/, "").trim();
  const whole = parse(/^```\w*\n([\s\S]*)```$/.exec(text)?.[1] ?? text);
  if ("value" in whole) return { values: [whole.value] };

  const values: unknown[] = [];
  let problem: string | undefined;
  const starts = new RegExp(opening);
  for (let match = starts.exec(text); match; match = starts.exec(text)) {
    const end = endOf(text, match.index);
    if (end === undefined) return { values: [], problem: "The JSON breaks off before its end." };
    const parsed = parse(text.slice(match.index, end));
    if ("value" in parsed) values.push(parsed.value);
    // What only looks like a list is usually a citation or a link, but a broken object may be the real answer.
    else if (text[match.index] === "{") return { values: [], problem: parsed.problem };
    else problem ??= parsed.problem;
    starts.lastIndex = end;
  }
  return values.length > 0 ? { values } : { values, problem: problem ?? "The answer holds no JSON." };
}
