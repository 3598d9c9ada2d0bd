import { isRestitchError, messageOf, RestitchError } from "../../machines/model/errors.ts";
import type { JournalEvent } from "../../machines/model/events.ts";
import { formatVersion } from "../../machines/model/format.ts";
import { checksum } from "../../machines/model/hash.ts";
import { deepFreeze } from "../../machines/model/json.ts";
import { quote } from "../../machines/model/suggest.ts";
import type { Entry } from "../../persistence/store.ts";
import type { System } from "./system.ts";

const checksumLength = 16;
/** Entries and snapshot parts are cut near this many characters, so that none grows past what a string can hold. */
export const pieceLength = 1 << 18;

/** Stored text is its checksum, then JSON, which escapes NUL and lone surrogates. */
export const seal = (json: string): string => checksum(json) + json;

export const checksumOf = ({ data }: Entry): string => data.slice(0, checksumLength);

export function unseal(text: string): unknown {
  const json = text.slice(checksumLength);
  if (checksum(json) !== text.slice(0, checksumLength)) throw new Error("its checksum does not match");
  return JSON.parse(json);
}

export function toEntries(events: readonly JournalEvent[]): Entry[] {
  const entries: Entry[] = [];
  let texts: string[] = [];
  let length = 0;
  for (const [index, event] of events.entries()) {
    const text = JSON.stringify(event);
    texts.push(text);
    length += text.length;
    if (length < pieceLength && index < events.length - 1) continue;
    entries.push({ seq: event.seq, data: seal(`[${texts.join(",")}]`) });
    [texts, length] = [[], 0];
  }
  return entries;
}

export const damaged = (runId: string, seq: number, why: string): RestitchError =>
  new RestitchError(
    "journal_damaged",
    `The journal of run ${quote(runId)} is damaged near event ${seq}: ${why}. Nothing was changed. Restore the database from a backup.`,
  );

/** The events of an entry that come after `afterSeq`, which they must follow without a gap. */
export function eventsOf(runId: string, entry: Entry, afterSeq: number): JournalEvent[] {
  let events: JournalEvent[];
  try {
    events = (unseal(entry.data) as JournalEvent[]).filter((event) => event.seq > afterSeq);
  } catch (error) {
    throw damaged(runId, entry.seq, messageOf(error));
  }
  if (events[0]?.seq !== afterSeq + 1 || events.at(-1)?.seq !== entry.seq)
    throw damaged(runId, afterSeq + 1, "events are missing");
  return events;
}

/** Applies a stored event. Unlike a fresh one, an event that the charts cannot take is damage and no bug. */
export function applyStored(system: System, runId: string, event: JournalEvent): void {
  if (event.seq !== system.seq + 1) throw damaged(runId, system.seq + 1, "events are missing");
  try {
    system.apply(event.type === "run.created" || event.type === "graph.changed" ? deepFreeze(event) : event);
  } catch (error) {
    throw damaged(
      runId,
      event.seq,
      messageOf(isRestitchError(error) ? (error.cause ?? error) : error).replace(/\.$/, ""),
    );
  }
}

export function refuseNewer(runId: string, format: number): void {
  if (format <= formatVersion) return;
  const versions = `format ${format}, and this Restitch reads up to ${formatVersion}`;
  throw new RestitchError(
    "format_too_new",
    `Run ${quote(runId)} is stored in ${versions}. Upgrade Restitch. The run was left untouched.`,
  );
}
