/** Spells an id as text that any SQL database keeps unchanged: JSON's escapes hide NUL and lone surrogates. */
export function idToText(id: string): string {
  return JSON.stringify(id).slice(1, -1);
}

export function textToId(text: string): string {
  return text.includes("\\") ? JSON.parse(`"${text}"`) : text;
}
