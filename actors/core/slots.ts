import { priorities } from "../../machines/model/plan.ts";
import type { RunState } from "../../machines/model/state.ts";
import { wantsSlot } from "../../machines/queries/readiness.ts";
import { familyOf } from "../../machines/queries/relatives.ts";
import { Agenda } from "./queues.ts";

/** A limit that some tasks share, besides the run's own: a `forEach`'s concurrency, or one replanner at a time. */
interface Lane {
  key: string;
  limit: number;
}

const replanLane: Lane = { key: "replan", limit: 1 };

/** Who holds a slot, and who is next for one. */
export class Slots {
  readonly #state: RunState;
  /** Work that is under way comes first, then new work by priority. */
  readonly #queues = [new Agenda(), ...priorities.map(() => new Agenda())];
  /** Each holder's lane, if it has one. */
  readonly #holders = new Map<string, string | undefined>();
  readonly #lanes = new Map<string, { inUse: number; held: Agenda }>();

  constructor(state: RunState) {
    this.#state = state;
  }

  get inUse(): number {
    return this.#holders.size;
  }

  get replanning(): boolean {
    return (this.#lanes.get(replanLane.key)?.inUse ?? 0) > 0;
  }

  /** Call after anything that may change whether a node holds or wants a slot. */
  update(id: string): void {
    const { status, context } = this.#state.node(id);
    const holds = context.attempt !== undefined && !context.attempt.paused;
    if (holds && !this.#holders.has(id)) {
      const key = this.#laneOf(id)?.key;
      this.#holders.set(id, key);
      if (key !== undefined) this.#lane(key).inUse++;
    } else if (!holds && this.#holders.has(id)) {
      const key = this.#holders.get(id);
      this.#holders.delete(id);
      if (key !== undefined) this.#lane(key).inUse--;
    }
    if (holds || !wantsSlot(this.#state, id)) return;
    const isUnderWay = status !== "pending" || context.attempt !== undefined;
    const rank = isUnderWay ? 0 : 1 + priorities.indexOf(this.#state.graph.task(id).task.priority ?? "normal");
    this.#queues[rank]?.add(id);
  }

  /** The task that should get the next slot. It stays next until it no longer wants one. */
  next(): string | undefined {
    for (const [key, { inUse, held }] of this.#lanes) {
      const id = this.#firstWanting(held);
      if (id !== undefined && inUse < (this.#laneOf(id)?.limit ?? Number.POSITIVE_INFINITY)) return id;
      if (id === undefined && inUse === 0) this.#lanes.delete(key);
    }
    for (const queue of this.#queues) {
      for (let id = this.#firstWanting(queue); id !== undefined; id = this.#firstWanting(queue)) {
        const lane = this.#laneOf(id);
        if (!lane || this.#lane(lane.key).inUse < lane.limit) return id;
        this.#lane(lane.key).held.add(id);
        queue.take();
      }
    }
    return undefined;
  }

  #firstWanting(queue: Agenda): string | undefined {
    for (let id = queue.peek(); id !== undefined; id = queue.peek()) {
      if (wantsSlot(this.#state, id)) return id;
      queue.take();
    }
    return undefined;
  }

  #laneOf(id: string): Lane | undefined {
    if (this.#state.node(id).context.recovery?.next === "replan") return replanLane;
    const { parent, group } = familyOf(this.#state, id) ?? {};
    return group?.concurrency === undefined
      ? undefined
      : { key: JSON.stringify([parent, group.name]), limit: group.concurrency };
  }

  #lane(key: string): { inUse: number; held: Agenda } {
    const lane = this.#lanes.get(key) ?? { inUse: 0, held: new Agenda() };
    this.#lanes.set(key, lane);
    return lane;
  }
}
