import { idToText } from "../id-text.ts";
import type { Batch, Entry, Lease } from "../store.ts";
import { LATEST_CHANGE, noteChange } from "./changes.ts";
import type { Connection } from "./driver.ts";

const FENCE = `
  SELECT serial, status, wake_at, last_run IS runs.id AS was_last, ${LATEST_CHANGE} IS runs.id AS noted
  FROM runs JOIN lineages ON lineages.id = runs.lineage
  WHERE runs.id = ? AND runs.lineage = ? AND lineages.run = runs.id AND token = ?`;

interface Fence {
  serial: number;
  status: string;
  wake_at: number | null;
  was_last: number;
  noted: number;
}

/**
 * Applies a batch inside the caller's transaction, or gives false if the lease is gone. This runs once per task, so
 * the usual batch takes three statements and dirties two pages: the run's row and the end of its journal.
 */
export function applyBatch(db: Connection, lease: Lease, { entries, head, acks, snapshot }: Batch): boolean {
  const runText = idToText(lease.runId);
  const run = db.get<Fence>(FENCE, runText, idToText(lease.lineageId), lease.token);
  if (!run) return false;
  const { serial } = run;

  // Counting commits always dirties a page. Otherwise SQLite would not sync a strong batch that changes nothing.
  db.run(
    "UPDATE runs SET seq = coalesce(?, seq), summary = ?, updated_at = ?, commits = commits + 1 WHERE serial = ?",
    entries.at(-1)?.seq ?? null,
    head.summary,
    head.updatedAt,
    serial,
  );
  appendEntries(db, serial, entries);

  // SQLite rewrites an index whenever its column is assigned, even to the same value.
  if (run.status !== head.status) db.run("UPDATE runs SET status = ? WHERE serial = ?", head.status, serial);
  if (run.wake_at !== head.wakeAt) db.run("UPDATE runs SET wake_at = ? WHERE serial = ?", head.wakeAt, serial);
  if (!run.was_last) db.run("UPDATE lineages SET last_run = run WHERE id = ?", idToText(lease.lineageId));
  if (!run.noted) noteChange(db, runText);

  for (const { id, reply } of acks) {
    db.run("DELETE FROM inbox WHERE run = ? AND id = ?", serial, idToText(id));
    db.run("INSERT INTO replies (run, id, reply) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", serial, idToText(id), reply);
  }
  if (snapshot?.replace) db.run("DELETE FROM snapshots WHERE run = ?", serial);
  for (const part of snapshot?.parts ?? []) db.run("INSERT INTO snapshots (run, part) VALUES (?, ?)", serial, part);
  return true;
}

export function appendEntries(db: Connection, serial: number, entries: Entry[]): void {
  for (const { seq, data } of entries) {
    db.run("INSERT INTO entries (place, data) VALUES (? << 32 | ?, ?)", serial, seq, data);
  }
}
