import { createInspector, type StatelyInspectionEvent as Message } from "@statelyai/inspect";
import type { InspectionEvent } from "xstate";
import { bound } from "./bound.ts";

/** Of the events before an inspector connects, this many are kept. Every actor's registration is. */
const keptEvents = 2000;

/** The messages of Stately's own client, bounded, and kept for an inspector that connects late or reloads. */
export class Feed {
  readonly #registrations: Message[] = [];
  readonly #snapshots = new Map<string, Message>();
  readonly #listeners = new Set<(message: Message) => void>();
  #recent: Message[] = [];
  readonly #client = createInspector({ send: (message) => this.#take(message) }, { serialize: boundMessage });

  /** For the runtime's `inspect` option. */
  readonly inspect = (event: InspectionEvent): void => {
    // The client converts these three, and would keep each other one alive until it is idle only to drop it.
    const isShown =
      event.type === "@xstate.actor" || event.type === "@xstate.event" || event.type === "@xstate.snapshot";
    if (isShown) this.#client.inspect.next?.(event);
  };

  /** What an inspector that connects now is to be told first. */
  backlog(): Message[] {
    const recent = new Set(this.#recent);
    const older = [...this.#snapshots.values()].filter((message) => !recent.has(message));
    return [...this.#registrations, ...older, ...recent];
  }

  /** Replays the past, then follows. Gives a function that stops. */
  subscribe(listener: (message: Message) => void): () => void {
    for (const message of this.backlog()) listener(message);
    return this.follow(listener);
  }

  follow(listener: (message: Message) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #take(message: Message): void {
    if (message.type === "@xstate.actor") this.#registrations.push(message);
    else if (this.#recent.push(message) >= 2 * keptEvents) this.#recent = this.#recent.slice(-keptEvents);
    if (message.type === "@xstate.snapshot") this.#snapshots.set(message.sessionId, message);
    for (const listener of this.#listeners) listener(message);
  }
}

function boundMessage(message: Message): Message {
  const parts = (["event", "snapshot", "name"] as const).filter((part) => part in message);
  return {
    ...message,
    ...Object.fromEntries(parts.map((part) => [part, bound((message as unknown as Record<string, unknown>)[part])])),
  };
}

export const statelyUrl = "https://stately.ai/inspect";
