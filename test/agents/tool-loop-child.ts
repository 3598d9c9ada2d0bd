// Runs or restores one tool loop. Usage: tool-loop-child.ts FOLDER [kill]
import { appendFileSync } from "node:fs";
import { tool } from "ai";
import * as z from "zod";
import { modelWorker, writingTool } from "../../src/agents/index.ts";
import { createRuntime, defineEffect } from "../../src/index.ts";
import { sqliteStore } from "../../src/sqlite.ts";

const [folder, kill] = process.argv.slice(2);
const inputSchema = z.object({ text: z.string() });
const log = (line) => appendFileSync(`${folder}/outside.log`, `${line}\n`);

const tools = {
  read: tool({
    inputSchema,
    execute({ text }) {
      if (kill && text === "third") process.kill(process.pid, "SIGKILL");
      log(`read ${text}`);
      return text;
    },
  }),
  write: writingTool({
    description: "Writes",
    inputSchema,
    effect: defineEffect({ name: "write", execute: ({ text }) => log(`write ${text}`) ?? "written" }),
  }),
};
const runtime = createRuntime({ store: sqliteStore(`${folder}/runs.db`), workers: { work: modelWorker({ tools }) } });
const run = await runtime.start({ version: 1, tasks: [{ id: "work" }] }, { id: "loop" });
console.log(JSON.stringify(await run.settled()));
await runtime.close();
