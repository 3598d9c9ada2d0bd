import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { findProgram, PATH } from "./programs.ts";

const DEBIAN = "/usr/lib/postgresql";
const debian = (existsSync(DEBIAN) ? readdirSync(DEBIAN) : []).map((version) => join(DEBIAN, version, "bin"));
const program = findProgram(["postgres"], [...PATH, ...debian.sort().reverse()], "RESTITCH_POSTGRES");

/** For `describe.skipIf(!hasPostgres)`. */
export const hasPostgres = program !== undefined;

/** Starts a throwaway server on loopback. Call `dispose` when done. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "restitch-postgres-"));
  // PostgreSQL refuses to run as root.
  const nobody = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  const user = process.getuid?.() === 0 ? { uid: nobody("-u"), gid: nobody("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const run = (name: string, ...args: string[]) =>
    promisify(execFile)(join(dirname(realpathSync(program)), name), ["-D", "data", ...args], { cwd: folder, ...user });

  const password = crypto.randomUUID();
  writeFileSync(join(folder, "password"), password);
  await run("initdb", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "-N");
  const port = await freePort();
  const settings = `listen_addresses = '127.0.0.1'\nport = ${port}\nunix_socket_directories = ''\n`;
  writeFileSync(join(folder, "data", "postgresql.auto.conf"), settings);

  const urlOf = (database: string) => `postgres://tester:${password}@127.0.0.1:${port}/${database}`;
  let running = false;
  let databases = 0;
  const server = {
    password,
    /** Makes an empty database and gives its URL. */
    async database() {
      const name = `test_${++databases}`;
      await sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async start() {
      await run("pg_ctl", "start", "-w", "-l", "log");
      running = true;
    },
    /** "immediate" is a crash. */
    async stop(mode: "fast" | "immediate" = "fast") {
      await run("pg_ctl", "stop", "-w", "-m", mode);
      running = false;
    },
    async restart(mode: "fast" | "immediate" = "fast") {
      await server.stop(mode);
      await server.start();
    },
    async dispose() {
      if (running) await server.stop("immediate");
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}

export async function sql(url: string, text: string) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}
