// Temporal replays this file against the histories that earlier releases wrote. A change to the activities and timers
// that it starts, or to their order, needs `patched()`.
import {
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { type Activities, wakeSignal } from "./protocol.ts";

/** Far below Temporal's limit of 51,200, so that a worker that takes over has little to replay. */
const maxHistoryLength = 500;

// A retry only asks for a driver, and the lease decides who that is. So retries are endless and never slow down.
const { drive } = proxyActivities<Activities>({
  startToCloseTimeout: "365 days",
  heartbeatTimeout: "2 s",
  retry: { initialInterval: "100 ms", backoffCoefficient: 1 },
});

/** Keeps one run driven. It ends once only a command can wake the run, and that command's signal starts it again. */
export async function restitchRun(runId: string): Promise<void> {
  let isWoken = false;
  setHandler(defineSignal(wakeSignal), () => {
    isWoken = true;
  });
  const isLong = (): boolean => workflowInfo().historyLength > maxHistoryLength;
  // Signals lengthen the history during an activity too. One that is left behind drives on under its lease.
  const grown = condition(isLong).then(() => undefined);

  while (!isLong()) {
    isWoken = false;
    const parked = await Promise.race([drive(runId), grown]);
    if (!parked || isWoken) continue;
    if (parked.wakeInMs === null) return;
    if (parked.wakeInMs > 0) await condition(() => isWoken, parked.wakeInMs);
  }
  await continueAsNew<typeof restitchRun>(runId);
}
