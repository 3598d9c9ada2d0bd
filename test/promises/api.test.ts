import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { commandsReport } from "../../scripts/api/commands.js";
import { exportsReport } from "../../scripts/api/exports.js";

// Whatever these files list is supported for good. After adding to it, run `npm run update:api`.

test("the package exports what api/exports.txt lists", async () => {
  await expect(exportsReport()).toMatchFileSnapshot("../../api/exports.txt");
});

test("the CLI has the commands and flags that api/cli.txt lists", async () => {
  await expect(await commandsReport()).toMatchFileSnapshot("../../api/cli.txt");
});

/** The report on a package whose entry point exports `open` from these declarations. */
function reportOn(declarations) {
  const folder = mkdtempSync(join(tmpdir(), "restitch-api-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "dist"));
  symlinkSync(fileURLToPath(new URL("../../node_modules", import.meta.url)), join(folder, "node_modules"));
  writeFileSync(join(folder, "package.json"), '{"name": "a", "type": "module", "exports": {".": "./dist/index.js"}}');
  writeFileSync(join(folder, "dist/index.d.ts"), 'export { open } from "./open.js";');
  writeFileSync(join(folder, "dist/open.d.ts"), declarations);
  return exportsReport(folder);
}

const original = `
  import * as z from "zod/mini";
  declare const limits: z.ZodMiniObject<{ depth: z.ZodMiniNumber<number> }>;
  interface Base { retries?: number }
  interface Options extends Base { readonly mode: "a" | "b"; limits: z.infer<typeof limits> }
  export declare function open(path: string, options?: Options): void;`;

test.each([
  ["an argument's type", "path: string", "path: URL"],
  ["an argument that becomes required", "options?:", "options:"],
  ["an inherited option that is removed", "retries?: number", ""],
  ["a member of a union", ' | "b"', ""],
  ["a field that a schema infers", "z.ZodMiniNumber<number>", "z.ZodMiniString<string>"],
  ["what is returned", "): void", "): Promise<void>"],
])("the report shows %s", (_, from, to) => {
  expect(reportOn(original.replace(from, to))).not.toBe(reportOn(original));
});

test("the report does not show comments or the order of members", () => {
  expect(reportOn(original.replace('"a" | "b"', '/** Which. */ "b" | "a"'))).toBe(reportOn(original));
});
