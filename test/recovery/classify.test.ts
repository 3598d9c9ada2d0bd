import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { nodeCommands } from "../../src/node/index.ts";
import { decisions, eventsOf, failing, planOf, start } from "./support.ts";

async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** A worker that throws as HTTP clients do: an error that carries the response. */
const fetching = (url) => async () => {
  const response = await fetch(url);
  const text = await response.text();
  if (!response.ok) throw Object.assign(new Error(`HTTP ${response.status}`), { response });
  return text;
};

async function outcomeOf(worker, task = {}, options = {}) {
  const t = await start(planOf([{ id: "a", ...task }]), { workers: worker && { a: worker }, ...options });
  const { tasks } = await t.settled();
  return [tasks.a.error?.kind, tasks.a.attempts];
}

test.each([
  ["transient", 3, "retry"],
  ["rejected", 3, "retry"],
  ["upstream", 3, "retry"],
  ["unproven", 2, "repair"],
  ["missing_input", 1, "ask"],
  ["unknown_outcome", 1, "stop"],
  ["unavailable", 1, "stop"],
  ["refused", 1, "stop"],
  ["unauthorized", 1, "stop"],
  ["expired", 1, "stop"],
  ["budget", 1, "stop"],
])("a failure of kind %s gets %i attempts, and first a %s", async (kind, attempts, action) => {
  const t = await start(planOf([{ id: "a" }, { id: "other" }]), { workers: { a: failing(kind) } });
  const result = await t.settled();
  expect(result.tasks.a.attempts).toBe(attempts);
  expect((await decisions(t, "a"))[0]).toBe(action);
  expect(result).toMatchObject({ status: action === "ask" ? "waiting" : "partial", outputs: { other: {} } });
});

test.each([[new Error("Odd.")], ["text"], [null], [{ status: 200 }]])(
  "%o is unclassified, so rejected",
  async (error) => {
    expect(await outcomeOf(() => Promise.reject(error))).toEqual(["rejected", 3]);
  },
);

describe("HTTP", () => {
  test.each([
    [400, "refused", 1],
    [401, "unauthorized", 1],
    [403, "unauthorized", 1],
    [404, "unavailable", 1],
    [408, "transient", 3],
    [409, "refused", 1],
    [410, "unavailable", 1],
    [422, "refused", 1],
    [429, "transient", 3],
    [500, "transient", 3],
    [501, "unavailable", 1],
    [503, "transient", 3],
  ])("%i is %s, and the server gets %i requests", async (status, kind, attempts) => {
    let requests = 0;
    const { url } = await serve((_, response) => response.writeHead(status).end(`${++requests}`));
    expect([...(await outcomeOf(fetching(url))), requests]).toEqual([kind, attempts, attempts]);
  });

  test.each([
    ["status", { status: 401 }],
    ["statusCode", { statusCode: 401 }],
    ["response.statusCode", { response: { statusCode: 401 } }],
    ["a cause", { cause: new Error("Inner.", { cause: { status: 401 } }) }],
  ])("the status is found in %s", async (_, fields) => {
    expect(await outcomeOf(() => Promise.reject(Object.assign(new Error("No."), fields)))).toEqual(["unauthorized", 1]);
  });

  test.each([
    ["seconds", "120", 120_000, 120_000],
    ["a date", "Tue, 01 Jan 2030 00:05:00 GMT", 300_000, 300_000],
    ["a date in the past", "Mon, 01 Jan 2001 00:00:00 GMT", 200, 250],
    ["nonsense", "soon", 200, 250],
  ])("Retry-After as %s", async (_, header, least, most) => {
    let requests = 0;
    const { url } = await serve((_, response) =>
      response.writeHead(requests++ ? 200 : 429, { "Retry-After": header }).end("ok"),
    );
    const t = await start(planOf([{ id: "a" }]), { workers: { a: fetching(url) } });
    expect((await t.settled()).outputs).toEqual({ a: "ok" });
    expect(t.calls[1].at - t.calls[0].at).toBeGreaterThanOrEqual(least);
    expect(t.calls[1].at - t.calls[0].at).toBeLessThanOrEqual(most);
  });

  test("Retry-After holds across a crash", async () => {
    const error = Object.assign(new Error("Busy."), { statusCode: 429, responseHeaders: { "Retry-After": "60" } });
    const t = await start(planOf([{ id: "a" }]), { faults: [{ task: "a", fail: error }] });
    await t.clock.advance(1000);
    await t.crash({ downMs: 1000 });
    await t.settled();
    expect(t.calls[1].at - t.calls[0].at).toBe(60_000);
  });
});

describe("the network", () => {
  test("a refused connection is transient", async () => {
    const { server, url } = await serve(() => {});
    await once(server.close(), "close");
    expect(await outcomeOf(fetching(url))).toEqual(["transient", 3]);
  });

  test("a connection that drops before or during the reply is transient", async () => {
    const { url } = await serve((request, response) => {
      if (request.url === "/before") request.socket.destroy();
      else response.writeHead(200, { "content-length": 100 }).write("half", () => request.socket.destroy());
    });
    expect(await outcomeOf(fetching(`${url}/before`))).toEqual(["transient", 3]);
    expect(await outcomeOf(fetching(`${url}/during`))).toEqual(["transient", 3]);
  });

  test("a client's own timeout is transient", async () => {
    const { url } = await serve(() => {});
    expect(await outcomeOf(() => fetch(url, { signal: AbortSignal.timeout(5) }))).toEqual(["transient", 3]);
  });

  test("an unknown host is unavailable", async () => {
    const error = new TypeError("fetch failed", { cause: { code: "ENOTFOUND" } });
    expect(await outcomeOf(() => Promise.reject(error))).toEqual(["unavailable", 1]);
  });
});

describe("a command", () => {
  const exiting = (script) =>
    outcomeOf(undefined, { command: [process.execPath, "-e", script], maxRetries: 1 }, { commands: nodeCommands() });

  test.each([
    [1, "rejected", 2],
    [69, "unavailable", 1],
    [75, "transient", 2],
    [77, "unauthorized", 1],
    [124, "transient", 2],
    [127, "unavailable", 1],
  ])("that exits with %i is %s", async (code, kind, attempts) => {
    expect(await exiting(`process.exit(${code})`)).toEqual([kind, attempts]);
  });

  test("can name its own kind", async () => {
    const script = `console.error('{"kind":"refused","message":"No."}'); process.exit(75)`;
    expect(await exiting(script)).toEqual(["refused", 1]);
  });
});

test("backoff grows, with jitter of at most a quarter", async () => {
  const t = await start(planOf([{ id: "a", maxRetries: 3, retryDelayMs: 1000, retryBackoff: 3 }]), {
    workers: { a: failing("transient") },
  });
  await t.settled();
  const gaps = t.calls.slice(1).map((call, index) => (call.at - t.calls[index].at) / (1000 * 3 ** index));
  expect(gaps).toHaveLength(3);
  for (const gap of gaps) expect(gap).toSatisfy((factor) => factor >= 1 && factor <= 1.25);
});

describe("a worker's circuit", () => {
  const tasks = (count, rest = {}) =>
    Array.from({ length: count }, (_, i) => ({ id: `t${i}`, assignee: "api", ...rest }));
  const breaker = { failures: 2, cooldownMs: 10_000 };

  test("opens on an outage, and later tasks go straight to their alternative", async () => {
    const t = await start(planOf(tasks(6, { alternatives: ["spare"] })), {
      workers: { api: failing("unavailable"), spare: () => "spare" },
      concurrency: 1,
      breaker,
    });
    expect((await t.settled()).status).toBe("completed");
    expect(t.calls.filter((call) => call.worker === "api")).toHaveLength(2);
  });

  test("holds tasks without an alternative at no cost, leaves other workers alone, and closes on a success", async () => {
    let calls = 0;
    const t = await start(planOf([...tasks(4), { id: "other" }]), {
      workers: { api: () => (++calls <= 2 ? failing("unavailable")() : "up") },
      concurrency: 1,
      breaker,
    });
    const result = await t.settled();
    const times = Object.fromEntries(t.calls.map(({ task, at }) => [task, at - t.calls[0].at]));
    expect(times).toEqual({ t0: 0, t1: 0, other: 0, t2: 10_000, t3: 10_000 });
    expect(result).toMatchObject({ outputs: { t2: "up", t3: "up" }, spent: { attempts: 5 } });
    expect((await eventsOf(t, "breaker.changed")).at(-1).breaker).toBeUndefined();
  });

  test("spares a service that stays down, and the run still ends", async () => {
    const t = await start(planOf(tasks(40)), { workers: { api: failing("unavailable") }, concurrency: 1, breaker });
    expect((await t.settled()).status).toBe("failed");
    expect(t.calls.length).toBeLessThan(10);
  });

  test("stays closed for rejected work and for single blips", async () => {
    const api = (ctx) => (ctx.attempt === 1 ? failing(ctx.task.id < "t5" ? "transient" : "rejected")() : "ok");
    const t = await start(planOf(tasks(10)), { workers: { api }, breaker });
    expect((await t.settled()).status).toBe("completed");
    expect(await eventsOf(t, "breaker.changed")).toEqual([]);
  });
});
