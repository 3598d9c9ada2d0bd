import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startProcess, tempFolder } from "../support/harness.ts";

/** A service that opens a ticket for every POST, whatever its key, and a way to run the writer against it. */
async function helpDesk(options = "") {
  const tickets = [];
  const server = createServer((request, response) => {
    if (request.method === "POST") tickets.push({ number: tickets.length + 1, key: request.url });
    response.end(JSON.stringify(tickets.findLast(({ key }) => key === request.url) ?? null));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const args = [join(tempFolder(), "runs.db"), `http://127.0.0.1:${server.address().port}`];
  async function run(point) {
    const { exited, lines } = startProcess(new URL("writer.ts", import.meta.url), ...args, point, options);
    expect(await exited).toBe(point === "never" ? 0 : "SIGKILL");
    return JSON.parse(lines[0] ?? "null");
  }
  return { tickets, run };
}

// The dead process holds a lease for an hour, so a restore that waited it out would time out here.
test.for([
  ["before the intent", 0],
  ["after the intent", 0],
  ["after the service's commit", 1],
  ["after the receipt", 1],
])("SIGKILL %s gives exactly one write", async ([point, written], { annotate }) => {
  const { tickets, run } = await helpDesk();
  await run(point);
  expect(tickets).toHaveLength(written);
  const { status, outputs, firstWorkMs } = await run("never");
  expect([status, tickets]).toEqual(["completed", [outputs.ticket]]);
  await annotate(`first work ${Math.round(firstWorkMs)} ms after opening the store`);
});

test("SIGKILL at every point in turn gives exactly one write", async () => {
  const { tickets, run } = await helpDesk();
  for (const point of ["before the intent", "after the intent", "after the service's commit", "after the receipt"])
    await run(point);
  expect([(await run("never")).status, tickets.length]).toEqual(["completed", 1]);
}, 180_000);

test("with no way to reconcile, a write that was cut off waits for a person and is not repeated", async () => {
  const { tickets, run } = await helpDesk("blind");
  await run("after the service's commit");
  expect(await run("never")).toMatchObject({ status: "waiting", effects: [{ status: "needsPerson" }] });
  expect(tickets).toHaveLength(1);
});
