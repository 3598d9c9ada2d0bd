// Measures a fleet on one machine: PostgreSQL, Temporal, the client and the workers all share its cores.
import { readFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Plan } from "../../src/index.ts";
import { hasServers, startFleet, until } from "../../test/fleet/fleet.ts";
import { sql, startPostgres } from "../../test/support/postgres.ts";
import { startTemporal } from "../../test/support/temporal.ts";

const takeoverLimitMs = 5000;
const warmUpMs = 2000;
const measureMs = 5000;
/** Few enough slots that slow tasks fill them before the cores are full. */
const slotsPerWorker = 8;

if (!hasServers) throw new Error("This benchmark needs PostgreSQL and the Temporal CLI. See docs/deployment.md.");
console.log(
  `${cpus().length} x ${cpus()[0]?.model}, Node ${process.versions.node}, load ${loadavg()[0]?.toFixed(1)} before`,
);

const [postgres, temporal] = await Promise.all([startPostgres(), startTemporal()]);
const fleet = await startFleet(await postgres.database(), temporal.address);
const { client, service } = fleet;
const addWorker = () => fleet.addWorker({ flags: ["--max-runs", `${slotsPerWorker}`] });

const planOf = (visit: string): Plan => ({
  version: 1,
  tasks: [
    { id: "think", assignee: "visit", input: visit },
    { id: "write", input: { kind: "idempotent", name: "order" }, dependsOn: ["think"] },
    { id: "echo", dependsOn: ["write"] },
  ],
});

/** The CPU time of the live workers, where Linux's /proc gives it. */
function workerCpuMs(): number {
  if (process.platform !== "linux") return Number.NaN;
  const ticksOf = (pid: number): number => {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    return Number(fields[11]) + Number(fields[12]);
  };
  return fleet.workers.reduce((sum, { pid }) => sum + ticksOf(pid as number) * 10, 0);
}

/** Keeps every slot supplied, and counts the runs that complete within the window. */
async function throughput(visit: string, inFlight: number) {
  let completed = 0;
  let isOver = false;
  const lane = async (): Promise<void> => {
    while (!isOver) {
      const { status } = await (await client.start(planOf(visit))).settled();
      if (status !== "completed") throw new Error(`A run ended as ${status}.`);
      completed++;
    }
  };
  const lanes = Promise.all(Array.from({ length: inFlight }, lane));
  await Promise.all([sleep(warmUpMs), until(() => completed >= slotsPerWorker)]);
  const [before, cpuBefore, began] = [completed, workerCpuMs(), performance.now()];
  // On a busy machine the window grows until it holds enough runs to give a rate.
  await Promise.all([sleep(measureMs), until(() => completed - before >= inFlight)]);
  const [runs, cpuMs, tookMs] = [completed - before, workerCpuMs() - cpuBefore, performance.now() - began];
  isOver = true;
  await lanes;
  return { perSecond: (runs * 1000) / tookMs, cpuMsPerRun: cpuMs / runs };
}

/** The time from the signal until each of one worker's runs has its attempt running again on another. */
async function takeover(signal: "SIGKILL" | "SIGSTOP"): Promise<number[]> {
  const names = Array.from({ length: slotsPerWorker }, (_, n) => `${signal}-${n}`);
  const releases = names.map((name) => service.hold(name));
  const runs = await Promise.all(names.map((name) => client.start(planOf(name))));
  await until(() => names.every((name) => service.visitorsOf(name).length > 0));
  // Long enough for heartbeats and lease renewals to have begun.
  await sleep(1200);
  const namesOn = (pid?: number): string[] => names.filter((name) => service.visitorsOf(name).at(-1) === pid);
  const [victim] = fleet.workers.toSorted((a, b) => namesOn(b.pid).length - namesOn(a.pid).length);
  const orphans = namesOn(victim?.pid);
  const struckAt = performance.now();
  victim?.signal(signal);
  await until(() => namesOn(victim?.pid).length === 0);
  const times = orphans.map((name) => (service.visits.findLast((visit) => visit.name === name)?.at ?? 0) - struckAt);
  for (const release of releases) release();
  await Promise.all(runs.map((run) => run.settled()));
  await victim?.stop();
  return times.sort((a, b) => a - b);
}

try {
  service.onVisit = ({ name }) => (name === "slow" ? sleep(1000) : undefined);
  console.log("\nworkers  instant runs/s  worker CPU ms/run  1 s task runs/s");
  for (let workers = 1; workers <= 3; workers++) {
    await addWorker();
    const instant = await throughput("instant", 32);
    const slow = await throughput("slow", workers * (slotsPerWorker + 2));
    const cells = [instant.perSecond.toFixed(1).padStart(14), instant.cpuMsPerRun.toFixed(0).padStart(17)];
    console.log([`${workers}`.padStart(7), ...cells, slow.perSecond.toFixed(1).padStart(15)].join("  "));
  }

  const [stored] = await sql(
    fleet.url,
    `SELECT sum(pg_total_relation_size(oid)) / (SELECT count(*) FROM restitch.runs) AS bytes,
       (SELECT count(*) FROM restitch.entries)::float8 / (SELECT count(*) FROM restitch.runs) AS commits
     FROM pg_class WHERE relkind = 'r' AND relnamespace = 'restitch'::regnamespace`,
  );
  console.log(
    `\nPostgreSQL holds ${(stored.bytes / 1000).toFixed(1)} kB a run with indexes, from ${stored.commits.toFixed(1)} commits.`,
  );

  for (const signal of ["SIGKILL", "SIGSTOP"] as const) {
    const times = await takeover(signal);
    console.log(`Takeover after ${signal}, each run: ${times.map((ms) => (ms / 1000).toFixed(1)).join(", ")} s`);
    if (signal === "SIGKILL" && times.some((ms) => ms > takeoverLimitMs)) {
      console.log(`That is over the limit of ${takeoverLimitMs / 1000} s.`);
      process.exitCode = 1;
    }
  }
  console.log(`Load ${loadavg()[0]?.toFixed(1)} after, ${process.uptime().toFixed(0)} s in all.`);
} finally {
  await fleet.dispose();
  await Promise.all([postgres.dispose(), temporal.dispose()]);
}
