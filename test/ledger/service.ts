import { defineEffect } from "../../src/index.ts";

/**
 * An outside service that never deduplicates, and the effect that writes to it. `calls` is all that it was sent, and
 * `live()` the writes that stand. Each function in `faults[kind]` takes the place of one call, and is given the real one.
 */
export function service(options = {}, calls = []) {
  const writes = new Map();
  const keys = [];
  const faults = { execute: [], compensate: [], reconcile: [] };
  const call = (kind, real, details) => (faults[kind].shift() ?? ((go) => go()))(real, details);
  const find = (key) => [...writes.values()].find((write) => write.key === key);
  let count = 0;

  const effect = defineEffect({
    name: "write",
    settleMs: 0,
    async execute(args, details) {
      calls.push(`write ${args}`);
      keys.push(details.idempotencyKey);
      const write = () => {
        writes.set(++count, { args, key: details.idempotencyKey, id: count });
        return count;
      };
      return call("execute", write, details);
    },
    async reconcile(args, details) {
      calls.push(`find ${args}`);
      const look = (found = find(details.idempotencyKey)) =>
        found ? { outcome: "done", receipt: found.id } : { outcome: "absent" };
      return call("reconcile", look, details);
    },
    async compensate(receipt, details) {
      calls.push(`undo ${details.args}`);
      keys.push(details.idempotencyKey);
      return call("compensate", () => void writes.delete(receipt), details);
    },
    ...options,
  });
  return { effect, calls, keys, faults, live: () => [...writes.values()].map((write) => write.args) };
}

export function loseRequest() {
  throw new Error("connection refused");
}

export function loseReply(real) {
  real();
  throw new Error("connection reset");
}
