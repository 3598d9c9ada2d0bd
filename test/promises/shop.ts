// The agent whose runs are stored under test/fixtures. Those runs outlive it, so change nothing that they hold.
import { defineEffect, defineWorker, TaskFailure } from "../../src/index.ts";

export const plan = {
  version: 1,
  goal: "Sell a basket",
  facts: { discount: { value: 0, evidence: ["price list"] }, customer: { value: "Zoë 李 \u0000\ud800" } },
  constraints: { currency: "EUR" },
  tasks: [
    { id: "basket", retryDelayMs: 0 },
    { id: "price", forEach: { from: "basket", key: "sku" } },
    { id: "total", dependsOn: ["price", "discount"] },
    { id: "approve", dependsOn: ["total"] },
    { id: "pay", dependsOn: ["approve"] },
    { id: "thank", dependsOn: ["pay", "customer"] },
    { id: "wrap" },
  ],
};

/** `charges` is the payment service's own record. `calls` lists all that ran. `effect` overrides the effect's fields. */
export function shop(charges = [], effect = {}) {
  const calls = [];
  const charge = defineEffect({
    name: "charge",
    execute(args, { idempotencyKey }) {
      calls.push("execute");
      charges.push({ ...args, key: idempotencyKey, refunded: false });
      return { number: charges.length };
    },
    reconcile(_, { idempotencyKey }) {
      calls.push("reconcile");
      const number = charges.findIndex(({ key }) => key === idempotencyKey) + 1;
      return number > 0 ? { outcome: "done", receipt: { number } } : { outcome: "absent" };
    },
    compensate({ number }) {
      calls.push("compensate");
      charges[number - 1].refunded = true;
    },
    settleMs: 0,
    ...effect,
  });
  const work = {
    basket(ctx) {
      if (ctx.attempt === 1) throw new TaskFailure("transient", "The shop is busy.");
      return [
        { sku: "hat", price: 20 },
        { sku: "coat", price: 80 },
      ];
    },
    price: (ctx) => ctx.item.price,
    total: ({ inputs }) => inputs.price.reduce((sum, price) => sum + price, -inputs.discount),
    async approve(ctx) {
      const prompt = await ctx.step("wording", () => {
        calls.push("step");
        return `Charge ${ctx.inputs.total}?`;
      });
      return (await ctx.ask("charge", { prompt, schema: { type: "boolean" } })) ? ctx.inputs.total : ctx.skip("No.");
    },
    pay: (ctx) => ctx.effect(charge, { amount: ctx.inputs.approve, currency: ctx.constraint("currency") }),
    thank: ({ inputs }) => `Receipt ${inputs.pay.number} for ${inputs.customer}`,
    wrap: (ctx) => ctx.input ?? ctx.skip("It is no gift."),
  };
  const workers = Object.entries(work).map(([name, run]) => {
    const noted = (ctx) => {
      calls.push(name);
      return run(ctx);
    };
    return [name, defineWorker({ version: "1", run: noted, verify: (value) => value !== null })];
  });
  return { calls, charge, options: { workers: Object.fromEntries(workers), effects: [charge] } };
}

/** Says yes to the run's one open question. */
export async function approve(run) {
  const [question] = (await run.settled()).questions;
  await run.answer(question.id, true);
}
