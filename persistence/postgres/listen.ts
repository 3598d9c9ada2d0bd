import type { Client } from "pg";
import { textToId } from "../id-text.ts";
import type { Database } from "./database.ts";
import { CHANNEL } from "./schema.ts";

const RETRY_MS = 500;
const POLL_MS = 5_000;

/**
 * Reports notifications until the returned function is called. They are lost while the connection is down and behind
 * some poolers, so "any run" is also reported on each connection and at an interval.
 */
export function listen(database: Database, notify: (runId: string | undefined) => void): () => void {
  let current: Client | undefined;
  let stopped = false;

  function drop(client: Client | undefined): void {
    if (client !== current) return;
    current = undefined;
    client?.end().catch(() => {});
    if (!stopped) setTimeout(connect, RETRY_MS).unref();
  }

  async function connect(): Promise<void> {
    let client: Client | undefined;
    try {
      client = await database.spareClient();
      if (stopped) return;
      current = client;
      client.on("error", () => drop(client)).on("end", () => drop(client));
      client.on("notification", ({ payload }) => notify(runIdIn(payload)));
      await client.connect();
      await client.query(`LISTEN ${CHANNEL}`);
      (client as Client & { unref(): void }).unref();
      notify(undefined);
    } catch {
      drop(client);
    }
  }

  void connect();
  const poll = setInterval(notify, POLL_MS, undefined).unref();
  return () => {
    stopped = true;
    clearInterval(poll);
    drop(current);
  };
}

/** Any client of the database can send on the channel. */
function runIdIn(payload: string | undefined): string | undefined {
  try {
    return payload ? textToId(payload) : undefined;
  } catch {
    return undefined;
  }
}
