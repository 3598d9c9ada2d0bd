import type { Lease, Store } from "../../persistence/store.ts";
import type { Alarm } from "./alarm.ts";
import type { Clock } from "./clock.ts";

export interface Holder {
  lost(): void;
  mail(): void;
}

/** Renews all the leases of a runtime with one call to the store. */
export class Heartbeat {
  readonly #holders = new Map<Lease, Holder>();
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  readonly #ttlMs: number;

  constructor(store: Store, clock: Clock, alarm: Alarm, ttlMs: number) {
    this.#store = store;
    this.#clock = clock;
    this.#alarm = alarm;
    this.#ttlMs = ttlMs;
  }

  add(lease: Lease, holder: Holder): void {
    if (this.#holders.set(lease, holder).size === 1) this.#schedule();
  }

  remove(lease: Lease): void {
    if (this.#holders.delete(lease) && this.#holders.size === 0) this.#schedule();
  }

  #schedule(): void {
    this.#alarm.set(this.#beat, this.#holders.size > 0 ? this.#clock.now() + this.#ttlMs / 3 : undefined, false);
  }

  readonly #beat = (): void => {
    const leases = [...this.#holders.keys()];
    this.#schedule();
    this.#store.renew(leases, this.#ttlMs).then(
      (outcome) => {
        const [lost, mail] = [new Set(outcome.lost), new Set(outcome.mail)];
        for (const lease of leases) {
          if (lost.has(lease.runId)) this.#holders.get(lease)?.lost();
          else if (mail.has(lease.runId)) this.#holders.get(lease)?.mail();
        }
      },
      // The next beat tries again. If the lease has gone by then, fencing stops the next commit.
      () => {},
    );
  };
}
