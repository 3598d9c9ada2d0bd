import { stripVTControlCharacters } from "node:util";

const graphemes = new Intl.Segmenter();
const wide =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{20000}-\u{3ffff}]|\ufe0f/u;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds colour codes, which take no room
const colour = /(\x1b\[\d+m)/;

const cellsOf = (text: string): string[] => Array.from(graphemes.segment(text), ({ segment }) => segment);
const widthOfCell = (cell: string): number => (wide.test(cell) ? 2 : 1);

/** The columns that a text takes on a terminal. */
export const widthOf = (text: string): number =>
  /^[ -~]*$/.test(text)
    ? text.length
    : cellsOf(stripVTControlCharacters(text)).reduce((sum, cell) => sum + widthOfCell(cell), 0);

export const pad = (text: string, columns: number): string => text + " ".repeat(Math.max(0, columns - widthOf(text)));

/** Cuts a line to a number of columns, and keeps its colour codes. */
export function fit(line: string, columns: number): string {
  const parts = line.split(colour);
  if (widthOf(line) <= columns) return line;
  let room = columns - 1;
  const fits = (cell: string): boolean => {
    room -= widthOfCell(cell);
    return room >= 0;
  };
  return `${parts.map((part, at) => (at % 2 === 1 ? part : cellsOf(part).filter(fits).join(""))).join("")}…`;
}
