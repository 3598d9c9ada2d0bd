import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";
import { freePort } from "./postgres.ts";
import { findProgram, PATH } from "./programs.ts";

const program = findProgram(["temporal"], PATH, "RESTITCH_TEMPORAL");

/** For `describe.skipIf(!hasTemporal)`. */
export const hasTemporal = program !== undefined;

/** Starts a throwaway development server on loopback. It keeps its state in memory, so a restart loses all of it. */
export async function startTemporal({ namespace = "default" } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "restitch-temporal-"));
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const args = [
    "server",
    "start-dev",
    "--ip",
    "127.0.0.1",
    "--port",
    `${port}`,
    "--headless",
    "--namespace",
    namespace,
  ];
  args.push("--dynamic-config-value", "frontend.enableServerVersionCheck=false");
  const connection = Connection.lazy({ address, channelArgs: { "grpc.max_reconnect_backoff_ms": 500 } });
  let child: ChildProcess;

  const server = {
    address,
    client: new Client({ connection, namespace }),
    async start() {
      let log = "";
      const env = { HOME: folder, TEMPORAL_VERSION_CHECK_DISABLED: "1" };
      child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
      child.stderr.on("data", (chunk) => (log = (log + chunk).slice(-4000)));
      for (;;) {
        if (child.exitCode !== null) throw new Error(`Temporal did not start:\n${log}`);
        const listed = connection.workflowService.listWorkflowExecutions({ namespace, pageSize: 1 });
        if (await listed.catch(() => undefined)) return;
        await sleep(100);
      }
    },
    async stop() {
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
    async dispose() {
      await connection.close();
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}
