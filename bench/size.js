// npm run bench:size: the runtime with its IndexedDB store, as a page's bundler would ship it.
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const contents = `
  export { createRuntime, defineEffect, defineWorker, TaskFailure } from "../src/index.ts";
  export { indexedDbStore } from "../src/indexeddb.ts";`;
const stdin = { contents, resolveDir: import.meta.dirname };
const { outputFiles, metafile } = await build({
  stdin,
  bundle: true,
  minify: true,
  format: "esm",
  write: false,
  metafile: true,
});

const parts = new Map();
for (const [path, { bytesInOutput }] of Object.entries(Object.values(metafile.outputs)[0].inputs)) {
  const part =
    /^node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? path.split("/").slice(0, -1).slice(0, 2).join("/");
  parts.set(part, (parts.get(part) ?? 0) + bytesInOutput);
}
const kB = (bytes) => `${(bytes / 1000).toFixed(1)} kB`;
for (const [part, bytes] of [...parts].sort((a, b) => b[1] - a[1]))
  if (bytes > 0) console.log(kB(bytes).padStart(9), part);
const [{ contents: bundle }] = outputFiles;
console.log(`${kB(bundle.length)} minified, ${kB(gzipSync(bundle, { level: 9 }).length)} gzipped`);
