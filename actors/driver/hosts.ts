import { Host, type Neighbours } from "./host.ts";
import type { Replica } from "./replica.ts";
import type { Services } from "./services.ts";

/** The runs that a runtime has in memory: those at work or watched, and those that somebody has a handle to. */
export class Hosts implements Neighbours {
  readonly #services: Services;
  readonly #known = new Map<string, WeakRef<Host>>();
  readonly #active = new Set<Host>();
  readonly #collected = new FinalizationRegistry<string>((id) => void (this.find(id) ?? this.#known.delete(id)));
  #unwatch: (() => void) | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  find(id: string): Host | undefined {
    return this.#known.get(id)?.deref();
  }

  get(id: string, replica?: Replica): Host {
    const known = this.find(id);
    if (known) return known;
    const host = new Host(id, this.#services, this, replica);
    this.#known.set(id, new WeakRef(host));
    this.#collected.register(host, id);
    this.#unwatch ??= this.#services.store.watch((runId) => {
      // Drivers hear of their mail from the heartbeat, so a hint about no run in particular is for followers.
      if (runId === undefined) for (const each of this.#active) each.isDriving || each.hint();
      else this.find(runId)?.hint();
    });
    return host;
  }

  setActive(host: Host, isActive: boolean): void {
    if (isActive) this.#active.add(host);
    else this.#active.delete(host);
  }

  async forget(id: string, error: Error): Promise<void> {
    const host = this.find(id);
    this.#known.delete(id);
    await host?.close(error);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#known.values()].map((host) => host.deref()?.close()));
    this.#unwatch?.();
  }
}
