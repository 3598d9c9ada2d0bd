// Bundles the visualizer into dist/visualizer: index.js for browser apps, page.js for `restitch ui` and its exports.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { licencesOf, root } from "./licences.js";

const common = { absWorkingDir: root, bundle: true, minify: true, write: false, metafile: true, legalComments: "none" };

const styles = await build({ ...common, entryPoints: ["visualizer/styles/index.css"] });
mkdirSync(join(root, "dist/visualizer"), { recursive: true });
for (const [name, format] of Object.entries({ index: "esm", page: "iife" })) {
  const script = await build({
    ...common,
    entryPoints: [`visualizer/${name}.ts`],
    format,
    target: "es2023",
    loader: { ".woff2": "binary" },
    define: { "process.env.NODE_ENV": '"production"', BUNDLED_STYLES: JSON.stringify(styles.outputFiles[0].text) },
  });
  // A bundle travels alone, in an export too, so it carries the licences of what is in it.
  const text = `${script.outputFiles[0].text}/*! ${licencesOf(script, styles).replaceAll("*/", "* /")}*/\n`;
  if (/<!--|<\/script/i.test(text)) throw new Error(`${name}.js holds text that would break a script element.`);
  writeFileSync(join(root, `dist/visualizer/${name}.js`), text);
}
