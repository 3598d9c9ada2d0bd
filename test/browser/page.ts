// Runs in a page or a Web Worker, and gives the tests what they drive.
import { createBrowserReceiver } from "@statelyai/inspect";
import { createRuntime, defineEffect } from "../../src/index.ts";
import { indexedDbStore } from "../../src/indexeddb.ts";
import { statelyInspector } from "../../src/inspect/index.ts";

function open(service, options = {}) {
  const ticket = defineEffect({
    name: "ticket",
    settleMs: 0,
    execute: async (_, { idempotencyKey }) => (await fetch(`${service}/write?${idempotencyKey}`)).json(),
    reconcile: async (_, { idempotencyKey }) => (await fetch(`${service}/find?${idempotencyKey}`)).json(),
  });
  const started = [];
  const workers = {
    approve: (ctx) => ctx.ask("ok", { prompt: "Go ahead?", schema: { type: "boolean" } }),
    order: (ctx) => started.push("order") && ctx.effect(ticket, null),
    bulky: (ctx) => ctx.effect(ticket, Array.from({ length: 100_000 }, () => crypto.randomUUID()).join("")),
    huge: () => Array.from({ length: 1000 }, () => "x".repeat(5000)),
    default: (ctx) => Object.values(ctx.inputs),
  };
  const errors = [];
  // So long a lease shows that a takeover never waits for it to run out.
  const settings = { store: indexedDbStore("runs"), leaseTtlMs: 3_600_000, effects: [ticket], workers };
  const runtime = createRuntime({ ...settings, onError: (error) => errors.push(error.code), ...options });
  Object.assign(globalThis, { runtime, started, errors });
  return runtime;
}

Object.assign(globalThis, { openRuntime: open, statelyInspector });

// A stand-in for the page that Stately hosts, on the receiver of its own package.
if (location.pathname === "/inspector") {
  globalThis.messages = [];
  globalThis.connect = () => void createBrowserReceiver().subscribe((message) => globalThis.messages.push(message));
}
