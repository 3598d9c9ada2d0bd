import { keep } from "../../machines/model/graph.ts";
import { Deadlines } from "../core/queues.ts";
import { type Clock, keepAlive, longestTimerMs } from "./clock.ts";

/** One timer for all the runs of a runtime. */
export class Alarm {
  readonly #clock: Clock;
  readonly #deadlines = new Deadlines<() => void>();
  readonly #vital = new Set<() => void>();
  #timer: unknown;
  #armedFor: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Calls `ring` at that time in place of any earlier one, or never. Only a vital alarm keeps a process alive. */
  set(ring: () => void, at: number | undefined, isVital = true): void {
    this.#deadlines.set(ring, at);
    keep(this.#vital, ring, isVital && at !== undefined);
    this.#arm();
  }

  #arm(): void {
    const next = this.#deadlines.next();
    // A timer that fires early costs less than setting one anew for every attempt that has a timeout.
    if (this.#armedFor !== undefined && (next === undefined || next < this.#armedFor)) {
      this.#clock.clearTimeout(this.#timer);
      this.#armedFor = this.#timer = undefined;
    }
    if (next !== undefined && this.#armedFor === undefined) {
      this.#armedFor = next;
      this.#timer = this.#clock.setTimeout(
        () => this.#ring(),
        Math.min(Math.max(0, next - this.#clock.now()), longestTimerMs),
      );
    }
    keepAlive(this.#timer, this.#vital.size > 0);
  }

  #ring(): void {
    this.#armedFor = this.#timer = undefined;
    for (const ring of this.#deadlines.takeDue(this.#clock.now())) {
      this.#vital.delete(ring);
      ring();
    }
    this.#arm();
  }
}
