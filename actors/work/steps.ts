import type { Json } from "../../machines/model/json.ts";
import type { Link } from "./link.ts";

interface AsyncStorage {
  run<T>(store: object, fn: () => T): T;
  getStore(): object | undefined;
}

type Host = { process?: { getBuiltinModule?(id: string): { AsyncLocalStorage: new () => AsyncStorage } | undefined } };

let storage: AsyncStorage | null | undefined;

/** Made on first use, since it slows every promise in the process. Browsers have none. */
function asyncStorage(): AsyncStorage | null {
  if (storage !== undefined) return storage;
  const hooks = (globalThis as Host).process?.getBuiltinModule?.("node:async_hooks");
  storage = hooks ? new hooks.AsyncLocalStorage() : null;
  return storage;
}

/** One attempt's steps. */
export class Steps {
  readonly #link: Link;
  readonly #results = new Map<string, Promise<Json>>();
  #running = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Whether the caller is a step's function. Where that cannot be told, any running step counts. */
  get isInside(): boolean {
    return this.#running > 0 && (storage ? storage.getStore() === this : true);
  }

  run(name: string, fn: () => Promise<Json>): Promise<Json> {
    const result = this.#results.get(name) ?? this.#recallOrRun(name, fn);
    this.#results.set(name, result);
    result.catch(() => this.#results.delete(name));
    return result;
  }

  async #recallOrRun(name: string, fn: () => Promise<Json>): Promise<Json> {
    const link = this.#link;
    const remembered = await link.request({ type: "step", name: link.stepPrefix + name });
    if (remembered !== undefined) return remembered;
    this.#running++;
    const value = await (asyncStorage()?.run(this, fn) ?? fn()).finally(() => this.#running--);
    await link.stepped(link.stepPrefix + name, value);
    return value;
  }
}
