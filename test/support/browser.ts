import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { findProgram, PATH } from "./programs.ts";

const executablePath = findProgram(["chromium", "chromium-browser", "google-chrome"], PATH, "RESTITCH_CHROMIUM");

/** For `describe.skipIf(!hasChromium)`. */
export const hasChromium = executablePath !== undefined;

/** Headless Chromium that makes no connections of its own. Pages of one `newContext()` share their storage. */
export function launchChromium() {
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  return chromium.launch({ executablePath, args: [...quiet, "--disable-gpu", "--no-first-run"] });
}

/** Bundles a module for the browser, with no polyfill. */
export async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await build({ entryPoints: [entry], bundle: true, format: "esm", write: false });
  return outputFiles[0].text;
}

/** Serves a script at /main.js on loopback, and a page that loads it at every other path. */
export async function serveScript(script: string) {
  const server = createServer((request, response) => {
    const isScript = request.url === "/main.js";
    response.setHeader("content-type", `text/${isScript ? "javascript" : "html"}; charset=utf-8`);
    response.end(isScript ? script : '<!doctype html><script type="module" src="/main.js"></script>');
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => void server.close().closeAllConnections(),
  };
}
