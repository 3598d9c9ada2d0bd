import { idToText } from "../id-text.ts";
import type { Lease } from "../store.ts";
import type { Connection } from "./driver.ts";

const HELD = `FROM json_each(?) AS lease CROSS JOIN lineages
  ON lineages.id = lease.value ->> 0 AND run = lease.value ->> 1 AND token = lease.value ->> 2`;

const EXTEND = `UPDATE lineages SET expires_at = ? WHERE id IN (SELECT lineages.id ${HELD})`;

const REPORT = `
  SELECT json_group_array(lease.key) AS held, json_group_array(lease.key) FILTER (
    WHERE EXISTS (SELECT 1 FROM runs JOIN inbox ON inbox.run = serial WHERE runs.id = lineages.run)
  ) AS mail ${HELD}`;

/** Two statements however many leases there are, so that runs that only wait cost next to nothing. */
export function renewLeases(
  db: Connection,
  leases: readonly Lease[],
  until: number,
): { lost: string[]; mail: string[] } {
  const list = JSON.stringify(
    leases.map(({ lineageId, runId, token }) => [idToText(lineageId), idToText(runId), token]),
  );
  db.run(EXTEND, until, list);
  const report = db.get<{ held: string; mail: string }>(REPORT, list);
  const [held, mail] = [report?.held, report?.mail].map((positions = "[]") => new Set<number>(JSON.parse(positions)));
  return {
    lost: leases.filter((_, position) => !held?.has(position)).map(({ runId }) => runId),
    mail: leases.filter((_, position) => mail?.has(position)).map(({ runId }) => runId),
  };
}
