// npm run bench:size [-- --max-kb N]: the runtime with its IndexedDB store, as a page's bundler would ship it.
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const { values } = parseArgs({ options: { "max-kb": { type: "string", default: "Infinity" } } });
const contents = `
  export { createRuntime, defineEffect, defineWorker, TaskFailure } from "../src/index.ts";
  export { indexedDbStore } from "../src/indexeddb.ts";`;

async function measure(options) {
  const stdin = { contents, resolveDir: import.meta.dirname };
  const settings = { stdin, bundle: true, minify: true, format: "esm", write: false, metafile: true };
  const { outputFiles, metafile } = await build({ ...settings, ...options });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
  );
  return { kB: gzipSync(outputFiles[0].contents, { level: 9 }).length / 1000, packages: new Set(packages) };
}

const whole = await measure();
const parts = [["Restitch's own code", (await measure({ packages: "external" })).kB]];
// A package costs what the bundle loses without it.
for (const name of whole.packages) parts.push([name, whole.kB - (await measure({ external: [name] })).kB]);
for (const [name, kB] of [...parts.sort((a, b) => b[1] - a[1]), ["in all, minified and gzipped", whole.kB]])
  console.log(`${kB.toFixed(1).padStart(6)} kB ${name}`);

if (whole.kB > Number(values["max-kb"])) {
  console.error(`The bundle is over its limit of ${values["max-kb"]} kB.`);
  process.exitCode = 1;
}
