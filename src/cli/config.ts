import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, RestitchError } from "../../machines/model/errors.ts";
import { readDocument } from "../node/document.ts";
import type { RuntimeOptions } from "../options.ts";

export interface Config {
  /** Absent when there is no config file. */
  path?: string;
  /** The default export, or the whole of a JSON or YAML file. The runtime checks it. */
  options: RuntimeOptions;
  /** The named exports, which hold the settings of single commands. */
  exports: Record<string, unknown>;
}

const defaultPaths = ["js", "mjs", "cjs", "ts", "mts", "json", "yaml", "yml"].map((end) => `restitch.config.${end}`);

const refusal = (message: string, cause?: unknown) => new RestitchError("invalid_config", message, { cause });

export async function loadConfig(given: string | undefined): Promise<Config> {
  const found = given === undefined ? defaultPaths.filter((path) => existsSync(path)) : [given];
  if (found.length > 1) throw refusal(`There are several configs: ${found.join(", ")}. Keep one, or pass --config.`);
  const [path] = found;
  if (path === undefined) return { options: {}, exports: {} };
  if (!existsSync(path)) throw refusal(`The config ${path} does not exist. Check the path.`);

  const isData = /\.(json|ya?ml)$/i.test(path);
  const { default: exported, ...exports } = isData ? { default: (await readDocument(path)).value } : await load(path);
  const options: unknown = await exported;
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    const shape = isData ? "hold" : "have as its default export";
    throw refusal(`${path} must ${shape} an object of runtime options, such as { concurrency: 4 }.`);
  }
  return { path, options, exports };
}

async function load(path: string): Promise<Record<string, unknown>> {
  const url = pathToFileURL(resolve(path)).href;
  try {
    return await import(url);
  } catch (error) {
    const { code = "", stack = "" } = (error ?? {}) as NodeJS.ErrnoException;
    if (
      /_TYPESCRIPT_|_TYPE_STRIPPING/.test(code) ||
      (code === "ERR_UNKNOWN_FILE_EXTENSION" && /\.[cm]?ts$/.test(path))
    ) {
      const remedy = 'Install tsx and set NODE_OPTIONS="--import tsx", or write the config in JavaScript.';
      const hint = code === "ERR_UNKNOWN_FILE_EXTENSION" ? "Node 22.18 and later can" : messageOf(error);
      throw refusal(`Node ${process.versions.node} cannot load the TypeScript in ${path} (${hint}). ${remedy}`, error);
    }
    const line = /^:(\d+)/.exec(stack.split(url)[1] ?? "")?.[1];
    throw refusal(`${path}${line ? `:${line}` : ""} failed to load: ${messageOf(error)}`, error);
  }
}
