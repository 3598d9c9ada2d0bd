import { textToId } from "../id-text.ts";
import type { Database } from "./database.ts";
import type { Connection } from "./driver.ts";

const POLL_MS = 25;

// A run that changes many times in a row is noted once, which spares a lone run a page per commit.
// So the latest note is never used up: it is reported again whenever another connection writes.
export const LATEST_CHANGE = "(SELECT run FROM changes ORDER BY n DESC LIMIT 1)";

export function noteChange(db: Connection, runText: string): void {
  db.run(`INSERT INTO changes (run) SELECT ? WHERE ? IS NOT ${LATEST_CHANGE}`, runText, runText);
}

/** Reports the runs that other connections change, until the returned function is called. */
export function pollChanges(database: Database, notify: (runId: string | undefined) => void): () => void {
  let seen: { version: number | undefined; n: number } | undefined;

  function poll(first: boolean): void {
    try {
      const db = database.connect();
      const version = db.get<{ data_version: number }>("PRAGMA data_version")?.data_version;
      if (!seen) {
        seen = { version, n: db.get<{ n: number | null }>("SELECT max(n) AS n FROM changes")?.n ?? 1 };
        if (!first) notify(undefined);
      } else if (version !== seen.version) {
        const rows = db.all<{ n: number; run: string }>("SELECT n, run FROM changes WHERE n >= ? ORDER BY n", seen.n);
        const trimmed = rows[0] !== undefined && rows[0].n > seen.n;
        if (trimmed) notify(undefined);
        else for (const run of new Set(rows.map((row) => row.run))) notify(textToId(run));
        seen = { version, n: rows.at(-1)?.n ?? seen.n };
      }
    } catch {
      // The next poll catches up, and the store's other calls report a fault that lasts.
    }
  }

  poll(true);
  const timer = setInterval(poll, POLL_MS, false).unref();
  return () => clearInterval(timer);
}
