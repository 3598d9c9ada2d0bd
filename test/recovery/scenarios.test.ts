import { describe, expect, test } from "vitest";
import { defineWorker } from "../../src/index.ts";
import { runScenario } from "../../src/testing/index.ts";
import { eventsOf, planOf, ticketService } from "./support.ts";

/** An order: a quote for the quantity, a ticket for the quote, and an address that has nothing to do with either. */
function order({ quote = {}, approval = false } = {}) {
  const service = ticketService();
  const world = { price: 10 };
  const setup = {
    plan: planOf(
      [
        { id: "address" },
        { id: "quote", dependsOn: ["quantity"], ...quote },
        { id: "approve", dependsOn: ["address"] },
        { id: "book", dependsOn: ["quote", "approve"] },
      ],
      { facts: { quantity: { value: 5 } } },
    ),
    effects: [service.effect],
    workers: {
      address: () => "1 Main Street",
      quote: (ctx) => ctx.inputs.quantity * world.price,
      approve: (ctx) => (approval ? ctx.ask("ship", { prompt: "Ship there?" }) : true),
      async book(ctx) {
        await ctx.effect(service.effect, { total: ctx.inputs.quote });
        return `Booked for ${ctx.inputs.quote}`;
      },
    },
  };
  const outside = (...totals) => ({ read: service.read, writes: totals.map((total) => ({ total })) });
  return { setup, service, world, outside };
}

describe("faults beyond a timeout", () => {
  test("an upstream fact is corrected", async () => {
    const { setup, service, outside } = order();
    const report = await runScenario({
      name: "corrected fact",
      ...setup,
      async act(t) {
        await t.settled();
        await t.run.correct("quantity", 3, { evidence: ["message-18"] });
      },
      expect: { rootCause: "quantity", discard: ["quote", "book"], outside: outside(30), outputs: { quote: 30 } },
    });
    expect(report).toMatchObject({ problems: [], recovered: true, trustedReuse: { kept: 2, of: 2 } });
    expect(service.log.map(([verb]) => verb)).toEqual(["open", "close", "open"]);
  });

  test("evidence expires while no process runs", async () => {
    const { setup, world, outside } = order({ quote: { ttlMs: 60_000 }, approval: true });
    const report = await runScenario({
      name: "expired quote",
      ...setup,
      async act(t) {
        const { questions } = await t.settled();
        world.price = 12;
        await t.crash({ downMs: 3_600_000 });
        await t.run.answer(questions[0].id, true);
      },
      expect: { rootCause: "quote", discard: ["quote"], outside: outside(60), outputs: { book: "Booked for 60" } },
    });
    expect(report).toMatchObject({ problems: [], recovered: true });
  });

  test("a write succeeds outside and the process dies before recording it", async () => {
    const { setup, service, outside } = order();
    const report = await runScenario({
      name: "unrecorded write",
      ...setup,
      faults: [{ effect: "ticket", when: "after", crash: true }],
      expect: { rootCause: "book", keep: ["address", "quote", "approve"], outside: outside(50) },
    });
    expect(report).toMatchObject({ problems: [], recovered: true, trustedReuse: { kept: 3, of: 3 } });
    expect(service.log).toHaveLength(1);
  });

  test("the process restarts while a person is being waited for", async () => {
    const { setup, outside } = order({ approval: true });
    const report = await runScenario({
      name: "restart while waiting",
      ...setup,
      async act(t) {
        const { questions } = await t.settled();
        await t.crash({ downMs: 86_400_000 });
        expect((await t.settled()).questions).toEqual(questions);
        await t.run.answer(questions[0].id, "yes");
      },
      expect: { keep: ["address", "quote"], outside: outside(50), outputs: { approve: "yes" } },
    });
    expect(report).toMatchObject({ problems: [], recovered: true, rootCause: { found: [] } });
  });

  test("a task of the old plan finishes late", async () => {
    const { setup, outside } = order();
    const report = await runScenario({
      name: "late result",
      ...setup,
      workers: { ...setup.workers, discounted: (ctx) => ctx.inputs.quantity * 8 },
      faults: [
        { task: "quote", when: "after", delayMs: 60_000 },
        { task: "address", delayMs: 90_000 },
      ],
      async act(t) {
        await t.clock.advance(1000);
        const update = [{ id: "quote", assignee: "discounted" }];
        await t.run.patch({ baseVersion: 1, reason: "A discount applies.", evidence: [], update });
        await t.clock.advance(120_000);
        expect(await eventsOf(t, "result.late")).toMatchObject([{ task: "quote" }]);
      },
      expect: { rootCause: "quote", discard: ["quote"], outside: outside(40), outputs: { quote: 40 } },
    });
    expect(report).toMatchObject({ problems: [], recovered: true, result: { planVersion: 2 } });
  });

  describe("the compensation itself fails", () => {
    const refusedUndo = { effect: "ticket", call: "compensate", fail: "refused" } as const;
    async function correct(t) {
      await t.settled();
      await t.run.correct("quantity", 3);
      return t.settled();
    }

    test("the old write is listed as open, and no new one is made", async () => {
      const { setup, outside } = order();
      const report = await runScenario({
        name: "refused compensation",
        ...setup,
        faults: [refusedUndo],
        act: correct,
        expect: { discard: ["quote", "book"], outside: outside(50), status: "waiting" },
      });
      expect(report).toMatchObject({ problems: [], recovered: false, recoverable: false });
      expect(report.result.effects).toMatchObject([{ task: "book", status: "open" }]);
    });

    test("a person can take it up again after a restart", async () => {
      const { setup, outside } = order();
      const report = await runScenario({
        name: "retried compensation",
        ...setup,
        faults: [refusedUndo],
        async act(t) {
          const { effects } = await correct(t);
          await t.crash();
          await t.run.resolveEffect(effects[0].id, { outcome: "retry" });
        },
        expect: { discard: ["quote", "book"], outside: outside(30) },
      });
      expect(report).toMatchObject({ problems: [], recovered: true });
    });
  });
});

test("a complaint about prices is traced to a budget that was taken from another category", async () => {
  const clothing = { category: "clothing" };
  const coats = [180, 260, 900, 2400, 4200].map((price) => ({ name: `Coat ${price}`, price }));
  const complaint = "These are all far too expensive.";
  const report = await runScenario({
    name: "shopping",
    plan: planOf(
      [
        { id: "profile", dependsOn: ["city"] },
        { id: "reference", scope: clothing },
        { id: "budget", dependsOn: ["profile", "pastSpending"] },
        { id: "candidates", dependsOn: ["budget", "reference"], scope: clothing },
        { id: "ranking", dependsOn: ["candidates"], scope: clothing },
        { id: "recommend", dependsOn: ["ranking", "profile"], scope: clothing },
      ],
      {
        goal: "Recommend a winter coat",
        facts: { city: { value: "Oslo" }, pastSpending: { value: 5000, scope: { category: "electronics" } } },
      },
    ),
    workers: {
      profile: defineWorker({ run: (ctx) => ({ city: ctx.inputs.city }), verify: (value) => value.city === "Oslo" }),
      reference: () => "wool coat",
      // Like a model, it takes the handy figure until it is told what was wrong with that.
      budget: (ctx) =>
        ctx.feedback.some(({ message }) => message.includes("category=electronics"))
          ? ctx.ask("budget", { prompt: "What would you spend on a coat?" })
          : ctx.inputs.pastSpending,
      candidates: defineWorker({
        run: (ctx) => coats.filter(({ price }) => price <= ctx.inputs.budget),
        verify: (value, ctx) => value.every(({ price }) => price <= ctx.inputs.budget),
      }),
      ranking: (ctx) => ctx.inputs.candidates.toSorted((a, b) => b.price - a.price),
      recommend: (ctx) => ctx.inputs.ranking.slice(0, 2).map(({ name }) => name),
    },
    async act(t) {
      expect((await t.settled()).outputs.recommend).toEqual(["Coat 4200", "Coat 2400"]);
      await t.run.invalidate("recommend", { evidence: [complaint], diagnose: true });
      const { questions } = await t.settled();
      expect((await t.run.explain("recommend")).diagnosis).toEqual({
        failure: "recommend",
        rootCause: "budget",
        rollback: ["profile", "pastSpending"],
        replanStart: "budget",
        method: "scope",
        evidence: [
          '"budget" used "pastSpending", which holds for category=electronics, in work for category=clothing.',
        ],
      });
      await t.run.answer(questions[0].id, 300);
    },
    expect: {
      rootCause: "budget",
      keep: ["profile", "reference"],
      discard: ["budget", "candidates", "ranking", "recommend"],
      outputs: { recommend: ["Coat 260", "Coat 180"] },
    },
  });
  expect(report).toMatchObject({ problems: [], recovered: true, trustedReuse: { kept: 2, of: 2 } });
});
