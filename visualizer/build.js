// Bundles the visualizer into dist/visualizer: index.js for browser apps, page.js for `restitch ui` and its exports.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const common = { absWorkingDir: root, bundle: true, minify: true, write: false, metafile: true, legalComments: "none" };

/** A bundle travels alone, in an export too, so it carries the licences of what is in it. */
function licencesOf(...results) {
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, license } = JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
    const file = readdirSync(join(root, folder)).find((each) => /^licen[cs]e/i.test(each));
    return `${name} (${license})\n${file ? readFileSync(join(root, folder, file), "utf8").trim() : ""}`;
  });
  return `/*! Bundled packages\n\n${notices.join("\n\n").replaceAll("*/", "* /").replaceAll("\r", "")}\n*/\n`;
}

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
  const text = script.outputFiles[0].text + licencesOf(script, styles);
  if (/<!--|<\/script/i.test(text)) throw new Error(`${name}.js holds text that would break a script element.`);
  writeFileSync(join(root, `dist/visualizer/${name}.js`), text);
}
