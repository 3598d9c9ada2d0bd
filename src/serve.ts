import type { Hosts } from "../actors/driver/hosts.ts";
import type { Services } from "../actors/driver/services.ts";
import { isRestitchError } from "../machines/model/errors.ts";

const sweepMs = 500;
const pageSize = 100;
/** A run that cannot be driven here is left to others for this long, and reported once each time. */
const shunMs = 30_000;

/** Takes up every stored run that has a command, a due deadline or a dead driver, until the signal. */
export async function serve(
  { store, clock, alarm, report }: Services,
  hosts: Hosts,
  signal: AbortSignal,
): Promise<void> {
  const shunned = new Map<string, number>();
  let isReachable = true;

  async function takeUp(id: string): Promise<void> {
    if (signal.aborted || (shunned.get(id) ?? 0) > clock.now()) return;
    shunned.delete(id);
    try {
      await hosts.get(id).drive();
    } catch (error) {
      if (signal.aborted) return;
      if (!isRestitchError(error) || error.code !== "store_unavailable") shunned.set(id, clock.now() + shunMs);
      report(error, id);
    }
  }

  while (!signal.aborted) {
    try {
      for (let afterId: string | undefined, isFull = true; isFull && !signal.aborted; ) {
        const ids = await store.due({ now: clock.now(), afterId, limit: pageSize });
        for (const id of ids) await takeUp(id);
        [afterId, isFull] = [ids.at(-1), ids.length === pageSize];
      }
      isReachable = true;
    } catch (error) {
      if (!isRestitchError(error) || error.code !== "store_unavailable") throw error;
      if (isReachable && !signal.aborted) report(error, "");
      isReachable = false;
    }
    await new Promise<void>((resolve) => {
      const ring = (): void => {
        alarm.set(ring, undefined);
        signal.removeEventListener("abort", ring);
        resolve();
      };
      alarm.set(ring, clock.now() + sweepMs);
      signal.addEventListener("abort", ring);
      if (signal.aborted) ring();
    });
  }
}
