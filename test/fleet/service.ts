import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface Call {
  name: string;
  pid: number;
  key?: string;
  drops?: boolean;
}

/** The outside world of the workers in config.js. It keeps its own record, so that no check trusts the ledger. */
export async function startService() {
  const held = new Map<string, Promise<void>>();
  const byKey = new Map<string, Call>();
  const service = {
    url: "",
    visits: [] as (Call & { at: number })[],
    writes: [] as Call[],
    /** Runs before a visit is answered. */
    onVisit: (_: Call): unknown => undefined,
    /** Runs after a write is made and before it is answered. */
    onWrite: (_: Call): unknown => undefined,
    visitorsOf: (name: string) => service.visits.filter((visit) => visit.name === name).map(({ pid }) => pid),
    /** Leaves visits of this name unanswered until the returned function is called. */
    hold(name: string) {
      let release = () => {};
      held.set(name, new Promise((resolve) => (release = resolve)));
      return release;
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };

  const routes = {
    async "/visit"(call: Call) {
      service.visits.push({ ...call, at: performance.now() });
      await held.get(call.name);
      await service.onVisit(call);
      return call.pid;
    },
    async "/write"(call: Call) {
      if (call.drops && byKey.has(call.key)) return call.name;
      byKey.set(call.key, call);
      service.writes.push(call);
      await service.onWrite(call);
      return call.name;
    },
    "/find": ({ key }: Call) =>
      byKey.has(key) ? { outcome: "done", receipt: byKey.get(key).name } : { outcome: "absent" },
  };
  const server = createServer(async (request, response) => {
    // The sender may be killed half way through its request.
    const call = await json(request).catch(() => undefined);
    response.end(call && JSON.stringify(await routes[request.url](call)));
  });
  // A paused worker must not find its idle connections closed, which would only add failures of the test's making.
  server.keepAliveTimeout = 600_000;
  await once(server.listen(0, "127.0.0.1"), "listening");
  service.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return service;
}
