import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import Slugger from "github-slugger";
import { expect, test } from "vitest";
import { pages, root, tokensOf } from "./pages.ts";

function anchorsOf(page) {
  const slugger = new Slugger();
  return tokensOf(page, "heading").map(({ text }) => slugger.slug(text));
}

const linksOf = (page) =>
  tokensOf(page, "link", "image")
    .filter(({ href }) => !/^https?:/.test(href))
    .map(({ href }) => {
      const [path, anchor] = href.split("#");
      return { href, anchor, target: path ? posix.join(posix.dirname(page), path) : page };
    });

test.each(pages)("the links of %s lead to files and headings that exist", (page) => {
  const leadsSomewhere = ({ target, anchor }) =>
    existsSync(join(root, target)) && (anchor === undefined || anchorsOf(target).includes(anchor));
  expect(linksOf(page).filter((link) => !leadsSomewhere(link))).toEqual([]);
});

test.each(pages)("the source files that %s names exist", (page) => {
  const paths = tokensOf(page, "codespan").flatMap(
    ({ text }) => text.match(/(?<=^| )(actors|api|bench|examples|machines|persistence|scripts|test)\/[\w./-]+/g) ?? [],
  );
  const exists = (path) => ["", ".test.ts"].some((ending) => existsSync(join(root, path + ending)));
  expect(paths.filter((path) => !exists(path))).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  expect(pages.filter((page) => !linked.includes(page))).toEqual(["README.md"]);
});
