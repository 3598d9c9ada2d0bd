// The bundler puts these in place of the globals and the id generator that the product reaches without its clock.
import { World } from "./world.ts";

export const setImmediate = (callback: () => void): unknown => World.current.after(0, callback);
export const setTimeout = (callback: () => void, delayMs: number): unknown => World.current.after(delayMs, callback);
export const clearTimeout = (timer: unknown): void => World.current.cancel(timer);

/** Never lets go, so that the garbage collector has no say in a trace. */
class StrongRef<T> {
  readonly deref: () => T;

  constructor(target: T) {
    this.deref = () => target;
  }
}

class IdleRegistry {
  register(): void {}
}

export { IdleRegistry as FinalizationRegistry, StrongRef as WeakRef };

export const nanoid = (): string =>
  World.current.random.below(2 ** 30).toString(36) + World.current.random.below(2 ** 30).toString(36);
export const customAlphabet = (): (() => string) => nanoid;
