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
    held: () => started.push("held") && new Promise((release) => Object.assign(globalThis, { release })),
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

/** The ways in which a browser takes a connection from a tab in the background, and leaves its data. */
const connections = new Set<IDBDatabase>();
const { transaction } = IDBDatabase.prototype;
const lost = () => new DOMException("Connection to Indexed Database server lost.", "UnknownError");
const fail = () => {
  throw lost();
};
IDBDatabase.prototype.transaction = function (...args) {
  connections.add(this);
  return transaction.apply(this, args);
};
const loseConnection = {
  closed: () => [...connections].map((db) => db.close()),
  "closed in mid-commit"() {
    const { add } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.add = function (...args) {
      IDBObjectStore.prototype.add = add;
      const request = add.apply(this, args);
      request.addEventListener("success", () => [this.transaction.abort(), this.transaction.db.close()]);
      return request;
    };
  },
  "broken but not closed": () => [...connections].map((db) => Object.assign(db, { transaction: fail })),
  "failing every write"() {
    const [{ add }, broken] = [IDBObjectStore.prototype, [...connections]];
    IDBObjectStore.prototype.add = function (...args) {
      if (!broken.includes(this.transaction.db)) return add.apply(this, args);
      this.transaction.abort();
      throw Object.defineProperty(this.transaction, "error", { value: lost() }).error;
    };
  },
  "closed for good"() {
    loseConnection.closed();
    indexedDB.open = fail;
  },
};

/** Timers fire once a minute, as in a tab that has long been hidden. */
function throttle() {
  const { setTimeout } = globalThis;
  globalThis.setTimeout = (callback, ms) => setTimeout(callback, ms > 50 ? 60_000 : ms);
}

Object.assign(globalThis, { openRuntime: open, statelyInspector, loseConnection, throttle });

// A stand-in for the page that Stately hosts, on the receiver of its own package.
if (location.pathname === "/inspector") {
  globalThis.messages = [];
  globalThis.connect = () => void createBrowserReceiver().subscribe((message) => globalThis.messages.push(message));
}
