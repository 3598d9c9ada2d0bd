import type { Awaitable } from "./worker.ts";

export interface EffectCall {
  /** Send this with the request, so that the service can find or drop a repeat. */
  idempotencyKey: string;
  signal: AbortSignal;
}

export interface CompensationCall<Args> extends EffectCall {
  /** The arguments and the key of the write that is being undone. */
  args: Args;
  writeKey: string;
}

export type Reconciled<Receipt> = { outcome: "done"; receipt: Receipt } | { outcome: "absent" | "unknown" };

/** A kind of external write. Its arguments and receipt must be JSON. */
export interface Effect<Args, Receipt> {
  name: string;
  /** Makes the write. Only `TaskFailure("refused")` says that it did not happen: any other error leaves that unknown. */
  execute(args: Args, call: EffectCall): Awaitable<Receipt>;
  /** Asks the service what became of the write with this key. */
  reconcile?(args: Args, call: EffectCall): Awaitable<Reconciled<NoInfer<Receipt>>>;
  /** Undoes the write. It is a write too, with a key of its own. */
  compensate?(receipt: NoInfer<Receipt>, call: CompensationCall<Args>): unknown;
  /** Asks the service what became of the compensation with this key. */
  reconcileCompensation?(
    receipt: NoInfer<Receipt>,
    call: CompensationCall<Args>,
  ): Awaitable<{ outcome: "done" | "absent" | "unknown" }>;
  /** Checked at the moment of writing. Gives true, or why the write must not be made. */
  precondition?(args: Args, call: EffectCall): Awaitable<boolean | string>;
  /** Tells apart several writes of this kind by one task. */
  key?(args: Args): string;
  /** What becomes of a write that its task no longer calls for. By default `compensate` if it can be, else `ask`. */
  onChange?: "compensate" | "keep" | "ask";
  /** The service drops a repeated key, always or within a window, so an unknown call may be sent again. */
  idempotent?: boolean | { windowMs: number };
  /**
   * A task that is repairing its evidence may make no new write but this kind: one that only publishes work which was
   * held back for that evidence.
   */
  afterRepair?: boolean;
  /** 30 s by default. */
  timeoutMs?: number;
  /** How long a request may still land after its sender stopped. 5 s by default. */
  settleMs?: number;
}

export type AnyEffect = Effect<unknown, unknown>;

/** Describes an external write, for `ctx.effect`. Register it in the runtime's or a worker's `effects`. */
export const defineEffect = <Args, Receipt>(effect: Effect<Args, Receipt>): Effect<Args, Receipt> => effect;
