import { describe, expect, test } from "vitest";
import { TaskFailure } from "../../src/index.ts";
import { fakeClock } from "../../src/testing/index.ts";
import { decisions, eventsOf, failing, planOf, ran, start, whyStopped } from "./support.ts";

const diagnosisOf = async (t, id) => (await t.run.explain(id)).diagnosis;

/** `price` and `stock` read a catalogue, `total` adds them up, and `pay` notices when the sum is out of date. */
async function shop({ error = new Error("The total does not match."), tasks = {}, ...options } = {}) {
  const catalogue = { price: 10, stock: 1 };
  const checked = [];
  const reader = (id) => ({
    run: () => catalogue[id],
    verify: (value) => checked.push(id) && (value === catalogue[id] || `It is ${catalogue[id]} now.`),
  });
  const plan = planOf(
    [
      { id: "login" },
      { id: "price", dependsOn: ["login"] },
      { id: "stock", dependsOn: ["login"] },
      { id: "total", dependsOn: ["price", "stock"] },
      { id: "pay", dependsOn: ["total"] },
      { id: "aside" },
    ].map((task) => ({ ...task, ...tasks[task.id] })),
  );
  const workers = {
    price: reader("price"),
    stock: reader("stock"),
    total: (ctx) => ctx.inputs.price + ctx.inputs.stock,
    async pay(ctx) {
      await ctx.ask("go", { prompt: "Pay?" });
      if (ctx.inputs.total !== catalogue.price + catalogue.stock) throw error;
      return ctx.inputs.total;
    },
  };
  const t = await start(plan, { ...options, workers: { ...workers, ...options.workers } });
  await t.settled();
  const before = t.calls.length;
  checked.length = 0;
  async function pay() {
    let result = await t.settled();
    for (; result.questions.length > 0; result = await t.settled()) await t.run.answer(result.questions[0].id, true);
    return result;
  }
  return { t, catalogue, checked, pay, redone: () => ran(t).slice(before) };
}

describe("with blame", () => {
  const blaming = (blame) => new TaskFailure("upstream", "The price is old.", { blame });

  test("the blamed task is redone with the evidence, and then only what rests on it", async () => {
    const { t, catalogue, pay, redone } = await shop({ error: blaming("price") });
    catalogue.price = 20;
    expect(await pay()).toMatchObject({ status: "completed", outputs: { pay: 21 }, spent: { attempts: 7 } });
    expect(redone()).toEqual(["price", "total", "pay"]);
    expect(await diagnosisOf(t, "pay")).toEqual({
      failure: "pay",
      rootCause: "price",
      rollback: ["login"],
      replanStart: "price",
      method: "blame",
      evidence: ["The price is old."],
    });
    expect((await t.run.explain("price")).feedback).toMatchObject([{ message: "The price is old.", output: 10 }]);
  });

  test.each(["aside", "nowhere", "pay"])("blame on %s, which is no ancestor, is not believed", async (blame) => {
    const { catalogue, pay, redone } = await shop({ error: blaming(blame) });
    catalogue.stock = 2;
    expect((await pay()).status).toBe("completed");
    expect(redone()).toEqual(["stock", "total", "pay"]);
  });

  test("blame without end uses up the attempts of the blamed goal, and stops", async () => {
    let made = 0;
    const t = await start(planOf([{ id: "a" }, { id: "b", dependsOn: ["a"] }]), {
      workers: { a: () => ++made, b: failing("upstream", "Wrong.", { blame: "a" }) },
    });
    expect((await t.settled()).tasks).toMatchObject({ a: { status: "failed", attempts: 3 }, b: { status: "blocked" } });
  });

  test("a blamed fact is asked for again", async () => {
    const t = await start(planOf([{ id: "a", dependsOn: ["size"] }], { facts: { size: { value: "XXL" } } }), {
      workers: {
        a: (ctx) => (ctx.inputs.size === "M" ? "ok" : failing("upstream", "No such size.", { blame: "size" })()),
      },
    });
    const { questions } = await t.settled();
    expect(questions).toMatchObject([{ task: "size", prompt: expect.stringContaining("No such size.") }]);
    await t.run.answer(questions[0].id, "M");
    expect((await t.settled()).outputs).toEqual({ a: "ok" });
  });

  test("a constraint or a person's correction is named as the root cause, and left alone", async () => {
    const { t, pay } = await shop({ error: blaming("price") });
    await t.run.correct("price", 99);
    expect(await pay()).toMatchObject({ status: "partial", outputs: { price: 99 } });
    expect(await whyStopped(t, "pay")).toMatch(/root cause is "price", which only a person/);

    const limited = await start(planOf([{ id: "a", dependsOn: ["limit"] }], { constraints: { limit: 1 } }), {
      workers: { a: failing("upstream", "Too low.", { blame: "limit" }) },
    });
    expect(await limited.settled()).toMatchObject({ status: "failed", questions: [], tasks: { a: { attempts: 1 } } });
  });
});

describe("without blame", () => {
  test("ancestors are checked again, and the one that fails is the root cause", async () => {
    const { t, catalogue, pay, redone } = await shop();
    catalogue.stock = 2;
    expect((await pay()).outputs.pay).toBe(12);
    expect(redone()).toEqual(["stock", "total", "pay"]);
    expect(await diagnosisOf(t, "pay")).toMatchObject({ failure: "pay", rootCause: "stock", method: "check" });
    expect(await decisions(t, "pay")).toEqual(["diagnose", "redoRootCause"]);
  });

  test("two wrong ancestors are both found", async () => {
    const { catalogue, pay } = await shop();
    Object.assign(catalogue, { price: 20, stock: 2 });
    expect(await pay()).toMatchObject({ status: "completed", outputs: { pay: 22 }, tasks: { login: { attempts: 1 } } });
  });

  test("when they all pass, the fault is the task's own and nothing upstream runs", async () => {
    const { t, checked, pay, redone } = await shop();
    t.inject({ task: "pay", fail: new Error("Slipped.") });
    await t.run.invalidate("pay");
    expect((await pay()).status).toBe("completed");
    expect([redone(), checked.toSorted()]).toEqual([
      ["pay", "pay"],
      ["price", "stock"],
    ]);
    expect(await diagnosisOf(t, "pay")).toMatchObject({ rootCause: "pay", rollback: ["total"], method: "action" });
  });

  test("a transient failure sets off no search", async () => {
    const { t, checked, pay } = await shop();
    t.inject({ task: "pay", fail: "transient" });
    await t.run.invalidate("pay");
    expect((await pay()).tasks.pay).toEqual({ status: "verified", attempts: 3 });
    expect(checked).toEqual([]);
  });

  test.each([
    ["is down", new TaskFailure("transient", "Down.")],
    ["is refused", Object.assign(new Error("Forbidden."), { status: 403 })],
  ])("a check whose service %s is no evidence against its task", async (_, error) => {
    let checks = 0;
    const price = { run: () => 10, verify: () => checks++ === 0 || Promise.reject(error) };
    const { catalogue, pay, redone } = await shop({ workers: { price } });
    catalogue.stock = 2;
    expect((await pay()).status).toBe("completed");
    expect(redone()).toEqual(["stock", "total", "pay"]);
  });

  test("expired evidence is a root cause", async () => {
    const { t, catalogue, pay } = await shop({
      tasks: { price: { ttlMs: 1000 } },
      workers: { price: (ctx) => ctx.attempt * 10 },
    });
    catalogue.price = 20;
    await t.clock.advance(5000);
    expect((await pay()).outputs.pay).toBe(21);
    expect(await diagnosisOf(t, "pay")).toMatchObject({ rootCause: "price", method: "expiry" });
  });

  test("the last good checkpoint is only a candidate: the four points differ once it has expired", async () => {
    const clock = fakeClock();
    let rate = 2;
    const t = await start(
      planOf([
        { id: "account" },
        { id: "session", dependsOn: ["account"], ttlMs: 1000 },
        { id: "rate", dependsOn: ["session"] },
        { id: "bill", dependsOn: ["rate"] },
      ]),
      { clock, workers: { rate: { run: () => rate, verify: (value) => value === rate } } },
    );
    await t.settled();
    rate = 3;
    await clock.advance(5000);
    await t.run.invalidate("bill", { evidence: ["The bill is too low."], diagnose: true });
    expect((await t.settled()).outputs.bill).toEqual({ bill: { rate: 3 } });
    const points = { failure: "bill", rootCause: "rate", rollback: ["account"], replanStart: "session" };
    expect(await diagnosisOf(t, "bill")).toMatchObject(points);
    expect(ran(t).slice(4)).toEqual(["session", "rate", "bill"]);
    await t.crash();
    expect(await diagnosisOf(t, "bill")).toMatchObject(points);
  });

  test("a complaint with nothing wrong upstream redoes the task alone, with the complaint as feedback", async () => {
    const { t, pay, redone } = await shop();
    await pay();
    await t.run.invalidate("total", { evidence: ["It looks odd."], diagnose: true });
    await pay();
    expect(redone()).toEqual(["total"]);
    expect((await t.run.explain("total")).feedback).toMatchObject([{ source: "person", message: "It looks odd." }]);
  });

  test("a complaint reaches its task even when the root cause comes out the same", async () => {
    const heard = [];
    let checks = 0;
    const t = await start(planOf([{ id: "a" }, { id: "b", dependsOn: ["a"] }]), {
      workers: { a: { run: () => 1, verify: () => ++checks !== 2 }, b: (ctx) => heard.push(ctx.feedback.length) },
    });
    await t.settled();
    await t.run.invalidate("b", { evidence: ["Wrong."], diagnose: true });
    expect((await t.settled()).status).toBe("completed");
    expect(heard).toEqual([0, 1]);
  });

  test("a crash during the search loses nothing", async () => {
    const clock = fakeClock();
    let value = 1;
    const a = { run: () => value, verify: (seen) => clock.sleep(1000).then(() => seen === value) };
    const t = await start(planOf([{ id: "a" }, { id: "b", dependsOn: ["a"] }]), { clock, workers: { a } });
    await t.settled();
    value = 2;
    await t.run.invalidate("b", { diagnose: true });
    await clock.advance(500);
    await t.crash();
    expect((await t.settled()).outputs).toEqual({ a: 2, b: { b: { a: 2 } } });
  });
});

describe("a signature", () => {
  test.each([["not match"], [/NOT MATCH/gi], [(failure) => failure.task === "pay"]])(
    "%s puts its place first",
    async (match) => {
      for (const node of ["price", "stock"]) {
        const { catalogue, checked, pay } = await shop({ signatures: [{ match, node }] });
        catalogue[node] = 7;
        await pay();
        expect(checked).toEqual([node, node]);
      }
    },
  );

  test("that matches is still checked, so a place that passes is not redone", async () => {
    const { catalogue, checked, pay, redone } = await shop({ signatures: [{ match: "total", node: "stock" }] });
    catalogue.price = 20;
    await pay();
    expect([checked[0], redone()]).toEqual(["stock", ["price", "total", "pay"]]);
  });

  test("that throws is reported in the diagnosis, and the ladder goes on", async () => {
    const { t, catalogue, pay } = await shop({ signatures: [{ match: failing("rejected", "Typo."), node: "stock" }] });
    catalogue.price = 20;
    expect((await pay()).tasks.pay).toMatchObject({ status: "failed", attempts: 3 });
    expect((await eventsOf(t, "task.diagnosed"))[0].diagnosis.evidence).toEqual(["The search upstream failed: Typo."]);
  });
});

describe("the judge", () => {
  const plan = planOf([{ id: "book", dependsOn: ["city", "date"] }], {
    goal: "Book a room",
    facts: { city: { value: "Oslo" }, date: { value: "May 1", evidence: ["message-3"] } },
  });
  const book = (ctx) => (ctx.inputs.date === "May 1" ? Promise.reject(new Error("Closed on May 1.")) : "booked");
  const judging = (overturns, seen = []) => {
    return ({ premise, failure }) => {
      seen.push(premise.id || premise.kind);
      return { overturned: overturns(premise), reason: `${failure.message} That rules it out.` };
    };
  };

  test("can overturn a fact, which is then asked for", async () => {
    const t = await start(plan, { workers: { book }, judge: judging(({ evidence }) => evidence[0] === "message-3") });
    const { questions } = await t.settled();
    expect(await diagnosisOf(t, "book")).toMatchObject({ rootCause: "date", method: "judge" });
    await t.run.answer(questions[0].id, "May 2");
    expect((await t.settled()).outputs).toEqual({ book: "booked" });
  });

  test("sees the goal last, and overturning it stops the task without a replan", async () => {
    const seen = [];
    const judge = judging(({ kind }) => kind === "goal", seen);
    const t = await start(plan, { workers: { book }, judge, replan: () => seen.push("replan") && null });
    expect((await t.settled()).tasks.book).toMatchObject({ status: "failed", attempts: 1 });
    expect([seen.slice(0, 2).sort(), seen.slice(2)]).toEqual([["city", "date"], ["goal"]]);
    expect(await whyStopped(t, "book")).toMatch(/overturns the goal/);
  });

  test.each(["transient", "unauthorized", "unavailable"])("is not asked about a %s failure", async (kind) => {
    const seen = [];
    const t = await start(plan, { workers: { book: failing(kind) }, judge: judging(() => true, seen) });
    expect([(await t.settled()).status, seen]).toEqual(["failed", []]);
  });

  test.each([
    ["upholds everything", judging(() => false)],
    ["fails", failing("transient")],
    ["talks nonsense", () => "overturned"],
  ])("that %s leaves the ladder to go on", async (_, judge) => {
    const t = await start(plan, { workers: { book }, judge });
    expect(await t.settled()).toMatchObject({ questions: [], tasks: { book: { status: "failed", attempts: 3 } } });
    expect((await eventsOf(t, "task.diagnosed")).map((event) => event.diagnosis.rootCause)).toEqual(
      Array(3).fill("book"),
    );
  });
});
