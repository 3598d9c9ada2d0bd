// Bundles the page, with no polyfill, and serves it on loopback. The run itself lives in the browser.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const pathOf = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const { outputFiles } = await build({
  entryPoints: [pathOf("main.tsx")],
  bundle: true,
  format: "esm",
  jsx: "automatic",
  write: false,
});
const page = await readFile(pathOf("index.html"));

// IndexedDB belongs to an origin, so a fixed port keeps the run from one start of this server to the next.
const port = process.env.PORT || "4173";
const server = createServer(({ url }, response) => {
  const isScript = url === "/main.js";
  response.writeHead(200, { "content-type": `text/${isScript ? "javascript" : "html"}; charset=utf-8` });
  response.end(isScript ? outputFiles[0]?.text : page);
});
try {
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
  console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}`);
} catch (error) {
  const { code, message } = error as NodeJS.ErrnoException;
  const problem = code === "EADDRINUSE" ? "is in use, perhaps by this example" : `cannot be used (${message})`;
  console.error(`Port ${port} ${problem}. Choose another: PORT=4174 npm run example:browser`);
  process.exitCode = 1;
}
