import { createHash, randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";

// A holder is written "host:pid:start". Two processes share a host only if a pid means the same to both.
// Every doubt counts as alive, which costs no more than waiting for the lease to expire.

let self: { host: string; holder: string } | undefined;

/** Names this process in a lease. */
export function thisHolder(): string {
  return identify().holder;
}

/** Whether the holder is a process of this host that has certainly ended. A paused process is alive. */
export function isDead(holder: string): boolean {
  const [host, pid, start] = holder.split(":");
  if (host !== identify().host || holder === thisHolder() || !(Number(pid) > 0)) return false;
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ESRCH") return true;
  }
  // A zombie answers signals too, and so does a later process that was given the same pid.
  const stat = start ? statOf(Number(pid)) : undefined;
  return stat !== undefined && (stat.state === "Z" || stat.state === "X" || stat.start !== start);
}

function identify(): { host: string; holder: string } {
  if (!self) {
    const marks = (process.platform === "linux" ? linuxMarks() : hardwareMarks()) ?? [randomUUID()];
    const host = createHash("sha256")
      .update([hostname(), ...marks].join("\n"))
      .digest("hex")
      .slice(0, 32);
    self = { host, holder: `${host}:${process.pid}:${statOf(process.pid)?.start ?? ""}` };
  }
  return self;
}

function linuxMarks(): string[] | undefined {
  // A /proc that was mounted for another pid namespace describes other processes.
  if (optional(() => readlinkSync("/proc/self")) !== String(process.pid)) return undefined;
  const boot = optional(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  const pids = optional(() => readlinkSync("/proc/self/ns/pid"));
  // A time namespace shifts the start times that /proc reports.
  const times = optional(() => readlinkSync("/proc/self/ns/time"));
  return boot && pids ? [boot, pids, times ?? ""] : undefined;
}

/** Machines can share a name, so their network cards tell them apart. */
function hardwareMarks(): string[] {
  const cards = Object.values(optional(networkInterfaces) ?? {}).flatMap((addresses) => addresses ?? []);
  return [...new Set(cards.map((card) => card.mac))].sort();
}

function statOf(pid: number): { state: string; start: string } | undefined {
  if (process.platform !== "linux") return undefined;
  const line = optional(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  // The program's name comes before these fields, in brackets, and may itself hold brackets and spaces.
  const fields = line?.slice(line.lastIndexOf(")") + 2).split(" ") ?? [];
  const [state, start] = [fields[0], fields[19]];
  return state && start ? { state, start } : undefined;
}

function optional<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
