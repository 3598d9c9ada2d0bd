import type { Policy } from "../../machines/model/policy.ts";
import type { Store } from "../../persistence/store.ts";
import type { Inspect } from "../core/system.ts";
import type { Registry } from "../work/registry.ts";
import type { Alarm } from "./alarm.ts";
import type { Clock } from "./clock.ts";
import type { Heartbeat } from "./lease.ts";
import type { Observe } from "./observer.ts";

/** What all the runs of one runtime share. */
export interface Services {
  store: Store;
  clock: Clock;
  alarm: Alarm;
  heartbeat: Heartbeat;
  registry: Registry;
  policy: Policy;
  leaseTtlMs: number;
  inspect?: Inspect;
  observe?: Observe;
  /** Hears of errors that no caller is waiting for. */
  report(error: unknown, runId: string): void;
}
