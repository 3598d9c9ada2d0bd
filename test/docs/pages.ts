import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { lexer, walkTokens } from "marked";
import { afterAll } from "vitest";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export const pages = ["README.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)].filter((path) =>
  path.endsWith(".md"),
);

export const textOf = (page) => readFileSync(join(root, page), "utf8");

export const manifest = JSON.parse(textOf("package.json"));

export function tokensOf(page, ...types) {
  const found = [];
  walkTokens(lexer(textOf(page)), (token) => void (types.includes(token.type) && found.push(token)));
  return found;
}

/** A page's code. A block whose first line is a comment such as `// main.mjs` is that file, or its end. */
export function blocksOf(page) {
  const source = textOf(page);
  let from = 0;
  return tokensOf(page, "code").map(({ lang, text, raw }) => {
    from = source.indexOf(raw.split("\n")[0], from);
    const line = source.slice(0, from).split("\n").length;
    from += raw.length;
    const [, file, remark] = /^(?:\/\/|#) ([\w.-]+\.\w+)(,.*)?\n/.exec(text) ?? [];
    return { page, line, lang, text, file, isAppended: remark === ", at the end" };
  });
}

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "restitch-docs-")));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

export const emptyFolder = () => mkdtempSync(join(scratch, "folder-"));

/** A copy of the files that are packed, so that an example can use nothing else. */
export const installed = join(scratch, "projects/node_modules/restitch");

/** An empty project that can import the package, and all that the checkout can. */
export function installedProject() {
  if (!existsSync(installed)) {
    for (const name of ["package.json", ...manifest.files]) {
      cpSync(join(root, name), join(installed, name), { recursive: true });
    }
    symlinkSync(join(root, "node_modules"), join(scratch, "node_modules"));
  }
  return mkdtempSync(join(scratch, "projects/project-"));
}
