// Checked by `npm run typecheck`, and never run.
import { expectTypeOf } from "vitest";
import * as z from "zod";
import { createRuntime, defineEffect, defineWorker, type Json } from "../src/index.ts";

const createTicket = defineEffect({
  name: "createTicket",
  execute: async (args: { title: string }) => ({ id: 1, title: args.title }),
  key: (args) => args.title,
  reconcile(args) {
    expectTypeOf(args).toEqualTypeOf<{ title: string }>();
    return args.title ? { outcome: "done", receipt: { id: 1, title: args.title } } : { outcome: "absent" };
  },
  compensate(receipt, call) {
    expectTypeOf(receipt).toEqualTypeOf<{ id: number; title: string }>();
    expectTypeOf(call.args).toEqualTypeOf<{ title: string }>();
  },
});

defineEffect({
  name: "mismatched",
  execute: (_: null) => ({ id: 1 }),
  // @ts-expect-error A reconciled receipt is of the type that `execute` gives.
  reconcile: () => ({ outcome: "done", receipt: { id: "one" } }),
});

const order = defineWorker({
  inputs: z.object({ search: z.array(z.string()) }),
  input: z.object({ size: z.number().default(1) }),
  item: z.string().transform((text) => text.length),
  output: z.object({ id: z.number(), open: z.boolean().default(true) }),
  effects: [createTicket],
  async run(ctx) {
    expectTypeOf(ctx.inputs).toEqualTypeOf<{ search: string[] }>();
    expectTypeOf(ctx.input).toEqualTypeOf<{ size: number }>();
    expectTypeOf(ctx.item).toEqualTypeOf<number>();
    expectTypeOf(await ctx.step("count", async () => 5)).toEqualTypeOf<number>();
    expectTypeOf(await ctx.ask("ok", { prompt: "?", schema: z.boolean() })).toEqualTypeOf<boolean>();
    expectTypeOf(await ctx.ask("ok", { prompt: "?" })).toEqualTypeOf<Json>();
    // @ts-expect-error A default fits the schema.
    await ctx.ask("ok", { prompt: "?", schema: z.boolean(), default: "yes" });
    // @ts-expect-error The arguments are those of `execute`.
    await ctx.effect(createTicket, { titel: "Order" });
    const ticket = await ctx.effect(createTicket, { title: "Order" });
    expectTypeOf(ticket).toEqualTypeOf<{ id: number; title: string }>();
    return ctx.item > 0 ? { id: ticket.id } : ctx.skip("empty");
  },
  verify(value) {
    expectTypeOf(value).toEqualTypeOf<{ id: number; open: boolean }>();
    return value.open || "the ticket is closed";
  },
});

const unschemed = defineWorker({
  run: async (ctx) => (ctx.inputs.x ? { total: 1 } : ctx.skip("nothing")),
  verify(value, ctx) {
    expectTypeOf(value).toEqualTypeOf<{ total: number }>();
    expectTypeOf(ctx.inputs).toEqualTypeOf<Record<string, Json>>();
    return true;
  },
});

// @ts-expect-error What a worker returns fits its `output`.
defineWorker({ output: z.object({ id: z.number() }), run: () => ({ id: "one" }) });

createRuntime({
  effects: [createTicket],
  workers: {
    order,
    unschemed,
    plain: (ctx) => expectTypeOf(ctx.inputs).toEqualTypeOf<Record<string, Json>>(),
  },
});
