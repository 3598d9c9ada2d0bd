import { Immer } from "immer";

// Contexts are shared with snapshots and never changed in place, so freezing each would only cost time.
const immer = new Immer({ autoFreeze: false });

/** An assigner that edits a draft of the context. Only the transitions of events `E` may name it. */
export const updating =
  <C extends object, E>(recipe: (draft: C, event: E) => void) =>
  ({ context, event }: { context: C; event: unknown }): C =>
    immer.produce(context, (draft) => void recipe(draft as C, event as E));

/** The last resort of every chart: an event that no state takes is a bug, and must halt the run. */
export function refuseEvent({ event, self }: { event: { type: string }; self: { id: string } }): never {
  throw new Error(`The actor ${JSON.stringify(self.id)} cannot take ${event.type} in its present state.`);
}
