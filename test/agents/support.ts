import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { onTestFinished } from "vitest";
import { createRuntime, defineEffect } from "../../src/index.ts";
import { type Script, startModelServer } from "../support/model-server.ts";

export const apiKey = "loopback-key-0123456789";

export const providers = {
  anthropic: (baseURL) => createAnthropic({ baseURL, apiKey })("claude-sonnet-4-5"),
  openai: (baseURL) => createOpenAI({ baseURL, apiKey }).chat("scripted"),
  "openai-responses": (baseURL) => createOpenAI({ baseURL, apiKey })("scripted"),
  "openai-compatible": (baseURL) =>
    createOpenAICompatible({ name: "local", baseURL, apiKey, includeUsage: true })("scripted"),
};

/** A server for one test, and a real provider's model that talks to it. A list is answered in order. */
export async function serve(script: Script | ReturnType<Script>[], provider = "anthropic") {
  const server = await startModelServer(
    Array.isArray(script)
      ? () => script[server.requests.length - 1] ?? { status: 400, text: "The script is over." }
      : script,
  );
  onTestFinished(server.close);
  const tokens = () => server.requests.reduce((sum, request) => sum + request.tokens, 0);
  return { ...server, tokens, model: providers[provider](server.url) };
}

export async function start(options, plan) {
  const runtime = createRuntime(options);
  onTestFinished(() => runtime.close());
  return runtime.start({ version: 1, ...plan });
}

export const finish = async (options, plan) => (await start(options, plan)).settled();

export function ticketService(options = {}) {
  const tickets = [];
  const effect = defineEffect({ name: "ticket", execute: (args) => ({ id: tickets.push(args) }), ...options });
  return { tickets, effect };
}

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "restitch-agents-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Runs TypeScript in a process that inherits nobody's model settings. */
export const node = (args, env = {}) =>
  new Promise((resolve) => {
    const options = { env: { PATH: process.env.PATH, ...env } };
    const child = execFile(process.execPath, ["--import", "tsx", ...args], options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, signal: child.signalCode, stdout, stderr }),
    );
    onTestFinished(() => void child.kill("SIGKILL"));
  });
