import { createHash, randomUUID } from "node:crypto";
import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { TaskFailure } from "../../machines/model/errors.ts";
import { endGroup, membersOf } from "./process-group.ts";
import { processTable } from "./process-table.ts";

/**
 * The right to run under an exclusive key, kept as a file that outlives a killed runtime. The file exists before the
 * program does, and its name holds a token that the program gets in its environment. So even a program whose pid was
 * never recorded can be found.
 */
export interface Claim {
  env: Record<string, string>;
  /** Call in the same tick as the spawn, while the pid cannot have been reused. */
  record(pid: number): void;
  /** Call once the program's group is gone. */
  release(): void;
}

const tokenVariable = "RESTITCH_PROGRAM_ID";
let ownStart: string | undefined;

/** Ends the earlier holders of a key, then takes it. */
export async function claim(key: string, graceMs: number, signal: AbortSignal): Promise<Claim> {
  ownStart ??= processTable.find(process.pid)?.started;
  const token = randomUUID();
  const file = join(claimsFolder(), [prefixOf(key), process.pid, ownStart, token].join("."));
  const release = () => rmSync(file, { force: true });
  for (;;) {
    signal.throwIfAborted();
    // Writing before looking means that of two rivals, at least one sees the other.
    writeFileSync(file, "");
    if (claimsOn(key).length === 1) break;
    release();
    await endClaims(key, graceMs, signal);
    await sleep(Math.random() * 10);
  }
  const record = (pid: number) => writeFileSync(file, `${pid} ${processTable.find(pid)?.started}\n`, { flag: "a" });
  return { env: { [tokenVariable]: token }, record, release };
}

/** Ends every program that holds a key, whichever process started it. */
export async function endClaims(key: string, graceMs: number, signal?: AbortSignal): Promise<void> {
  for (const name of claimsOn(key)) {
    const file = join(claimsFolder(), name);
    let groups = groupsOf(file, name);
    for (; groups === "starting"; groups = groupsOf(file, name)) {
      signal?.throwIfAborted();
      await sleep(5);
    }
    if (groups === "released") continue;
    await Promise.all(groups.map((group) => endGroup(group, graceMs)));
    rmSync(file, { force: true });
  }
}

/** The live process groups that provably belong to a claim. */
function groupsOf(file: string, name: string): number[] | "starting" | "released" {
  const [, ownerPid, ownerStart, token] = name.split(".");
  const hasToken = ({ pid }: { pid: number }) => processTable.environmentHas(pid, `${tokenVariable}=${token}`);
  // The owner is looked up first: if it was dead by then, the file is final.
  const owner = processTable.find(Number(ownerPid));
  const content = readIfPresent(file);
  if (content === undefined) return "released";

  const recorded = /^(\d+) (\w+)\n$/.exec(content);
  if (!recorded) {
    if (owner && owner.started === ownerStart && !owner.zombie) return "starting";
    const marked = processTable.list().filter(hasToken);
    return [...new Set(marked.map((entry) => entry.group))];
  }

  const group = Number(recorded[1]);
  const leader = processTable.find(group);
  // A pid is not reused while its group has members, so a stranger under that pid means that ours is gone.
  if (leader) return leader.started === recorded[2] ? [group] : [];
  if (membersOf(group).some(hasToken)) return [group];
  if (membersOf(group).length === 0) return [];
  throw new TaskFailure(
    "unavailable",
    `Process group ${group} may be left from an earlier attempt, but nothing proves it, so it was not signalled. ` +
      `End it, or delete ${file} if it is unrelated.`,
  );
}

function readIfPresent(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

const prefixOf = (key: string): string => createHash("sha256").update(key, "utf16le").digest("hex").slice(0, 32);

function claimsOn(key: string): string[] {
  const prefix = prefixOf(key);
  return readdirSync(claimsFolder()).filter((name) => name.startsWith(prefix));
}

function claimsFolder(): string {
  const uid = process.getuid?.();
  const folder = join(tmpdir(), `restitch-programs-${uid}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // Whoever can write here chooses which processes get signalled.
  const stats = lstatSync(folder);
  if (stats.isDirectory() && stats.uid === uid && (stats.mode & 0o022) === 0) return folder;
  throw new TaskFailure("unavailable", `${folder} is not a private folder of this user. Remove it, or set TMPDIR.`);
}
