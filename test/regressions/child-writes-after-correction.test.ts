import { expect, test } from "vitest";
import { defineEffect } from "../../src/index.ts";
import { gate, idle, planOf, setup, task } from "../support/harness.ts";

/** A worker that sends an email, which cannot be undone, once the test lets it. */
function mailer() {
  const sent: unknown[] = [];
  const [started, mayWrite] = [gate(), gate()];
  const email = defineEffect({ name: "email", execute: (to) => sent.push(to) });
  async function send(ctx) {
    started.open();
    await mayWrite;
    return ctx.effect(email, ctx.item ?? ctx.input);
  }
  return { sent, started, mayWrite, email, send };
}

test("a running child does not write for an item that a correction removed", async () => {
  const { sent, started, mayWrite, email, send } = mailer();
  const { runtime } = setup({ concurrency: 1, effects: [email], workers: { send } });
  const run = await runtime.start(planOf([task("send", [], { forEach: "list" })], { list: ["bob"] }));
  await started;

  await run.correct("list", ["ann"]);
  mayWrite.open();

  expect((await run.settled()).status).toBe("completed");
  expect(sent).toEqual(["ann"]);
});

test.for([
  { via: "send", to: "ann" },
  { via: "relay", to: "ann" },
  { via: "send", to: "BOB" },
  { via: "relay", to: "BOB" },
])("a write through $via waits until the parent, corrected to $to, has expanded again", async ({ via, to }) => {
  const { sent, started, mayWrite, email, send } = mailer();
  const mayExpand = gate();
  async function parent(ctx) {
    if (ctx.attempt > 1) await mayExpand;
    return ctx.expand("round", [{ id: "child", assignee: via, input: ctx.inputs.to.toLowerCase() }]);
  }
  const relay = (ctx) => ctx.expand("round", [{ id: "child", assignee: "send", input: ctx.input }]);
  const { runtime } = setup({ effects: [email], workers: { parent, relay, send } });
  const run = await runtime.start(planOf([task("parent", ["to"])], { to: "bob" }));
  await started;

  await run.correct("to", to);
  mayWrite.open();
  await idle();
  expect(sent).toEqual([]);
  mayExpand.open();

  expect((await run.settled()).status).toBe("completed");
  expect(sent).toEqual([to.toLowerCase()]);
});

test("a later round does not write from an earlier round's value that was corrected", async () => {
  const { sent, started, mayWrite, email, send } = mailer();
  const mayExpand = gate();
  async function parent(ctx) {
    if (ctx.attempt > 1) await mayExpand;
    const { pick } = await ctx.expand("first", [{ id: "pick" }]);
    return ctx.expand("second", [{ id: "send", input: pick }]);
  }
  const { runtime } = setup({ effects: [email], workers: { parent, pick: () => "bob", send } });
  const run = await runtime.start(planOf([task("parent")]));
  await started;

  await run.correct("parent/first/pick", "ann");
  mayWrite.open();
  await idle();
  mayExpand.open();

  expect((await run.settled()).status).toBe("completed");
  expect(sent).toEqual(["ann"]);
});
