import { mkdirSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { project } from "./project.ts";

test("with stdout a pipe, a config imports a package that is a link, as under pnpm", async () => {
  const p = project({ "restitch.config.mjs": 'import "restitch"; export default {};' });
  mkdirSync(p.path("node_modules"));
  symlinkSync(fileURLToPath(new URL("../..", import.meta.url)), p.path("node_modules/restitch"));
  expect((await p.json("status")).document).toEqual({ runs: [] });
});
