import { describe, expect, test } from "vitest";
import * as z from "zod";
import { decisions, eventsOf, failing, planOf, ran, start, ticketService, whyStopped } from "./support.ts";

const workersOf = (t) => t.calls.map((call) => call.worker);

test("the scope widens from a retry to an alternative, the stage and a new plan", async () => {
  const t = await start(
    planOf(
      [
        { id: "brief", stage: "prepare" },
        { id: "gather", stage: "write", dependsOn: ["brief"] },
        { id: "draft", stage: "write", dependsOn: ["gather"], alternatives: ["spare"] },
      ],
      { budget: { attemptsPerGoal: 4 } },
    ),
    {
      workers: { draft: failing("rejected"), spare: failing("rejected"), fresh: () => "done" },
      replan: ({ planVersion }) => ({
        baseVersion: planVersion,
        reason: "Another way.",
        evidence: [],
        update: [{ id: "draft", assignee: "fresh" }],
      }),
    },
  );
  expect((await t.settled()).outputs.draft).toBe("done");
  expect(await decisions(t, "draft")).toEqual(["retry", "alternative", "restartStage", "replan"]);
  expect(ran(t)).toEqual(["brief", "gather", "draft", "draft", "draft", "gather", "draft", "draft"]);
});

test("the same failure twice goes to the replanner, and is retried again only if no plan comes", async () => {
  const t = await start(planOf([{ id: "a" }]), { workers: { a: failing("rejected") }, replan: () => null });
  await t.settled();
  expect(await decisions(t, "a")).toEqual(["retry", "replan", "retry", "stop"]);
});

test("failures that differ are progress, so the stage is not restarted", async () => {
  const t = await start(
    planOf([
      { id: "gather", stage: "s" },
      { id: "draft", stage: "s", dependsOn: ["gather"] },
    ]),
    { workers: { draft: (ctx) => (ctx.attempt < 3 ? failing("rejected", `Fault ${ctx.attempt}.`)() : ctx.feedback) } },
  );
  expect((await t.settled()).outputs.draft).toMatchObject([{ message: "Fault 1." }, { message: "Fault 2." }]);
  expect(ran(t)).toEqual(["gather", "draft", "draft", "draft"]);
});

test("a stage restart mends an input that no check covers", async () => {
  const t = await start(
    planOf([
      { id: "gather", stage: "s" },
      { id: "aside", stage: "s" },
      { id: "draft", stage: "s", dependsOn: ["gather"] },
    ]),
    {
      workers: { gather: () => "notes", draft: (ctx) => ctx.inputs.gather.toUpperCase() },
      faults: [{ task: "gather", returns: 7 }],
    },
  );
  expect(await t.settled()).toMatchObject({ outputs: { draft: "NOTES" }, tasks: { aside: { attempts: 1 } } });
});

describe("an alternative", () => {
  const task = { id: "a", alternatives: ["second", "third"] };

  test("gets the last attempt rather than a plain retry", async () => {
    const t = await start(planOf([task]), { workers: { a: failing("transient"), second: () => 2, third: () => 3 } });
    expect((await t.settled()).outputs).toEqual({ a: 2 });
    expect(workersOf(t)).toEqual(["a", "a", "second"]);
  });

  test("is not tried beyond the budget", async () => {
    const t = await start(planOf([{ ...task, maxRetries: 1 }]), {
      workers: { a: failing("unavailable"), second: failing("unavailable"), third: () => 3 },
    });
    expect([(await t.settled()).status, workersOf(t)]).toEqual(["failed", ["a", "second"]]);
  });

  test.each([
    ["check", { verify: (value) => value > 0 || "Not positive." }],
    ["output schema", { output: z.number().positive() }],
  ])("must pass the %s of the worker that it replaces", async (_, checks) => {
    const t = await start(planOf([task]), {
      workers: { a: { run: failing("unavailable"), ...checks }, second: () => -1, third: () => 3 },
    });
    expect((await t.settled()).outputs).toEqual({ a: 3 });
  });

  test("must pass its own check and the task's review too", async () => {
    const t = await start(planOf([{ ...task, review: { assignee: "editor" } }]), {
      workers: {
        a: failing("unavailable"),
        second: { run: () => "good", verify: () => "No." },
        third: () => "poor",
        editor: (ctx) => ({ pass: ctx.review.output === "good", issues: [] }),
      },
    });
    expect(await t.settled()).toMatchObject({ status: "failed", tasks: { a: { attempts: 3 } } });
  });

  test("gets inputs as fresh as the first worker would", async () => {
    const t = await start(
      planOf([
        { id: "quote", ttlMs: 1000 },
        { ...task, dependsOn: ["quote"] },
      ]),
      {
        workers: { quote: (ctx) => ctx.attempt, second: (ctx) => ctx.inputs.quote, third: () => 0 },
        faults: [{ task: "a", delayMs: 5000, fail: "unavailable" }],
      },
    );
    expect((await t.settled()).outputs.a).toBe(2);
  });

  test("writes under the same permission", async () => {
    const { effect, log } = ticketService();
    const t = await start(planOf([task]), {
      workers: { a: failing("unavailable"), second: (ctx) => ctx.effect(effect, 1), third: () => 3 },
      effects: [effect],
      mayContinue: ({ before }) => before !== "write",
    });
    expect([(await t.settled()).status, log]).toEqual(["cancelled", []]);
  });

  test("does not repeat a write of the worker that it replaces", async () => {
    const { effect, log } = ticketService();
    const write = (ctx) => ctx.effect(effect, 1);
    const t = await start(planOf([task]), {
      workers: { a: write, second: write, third: write },
      effects: [effect],
      faults: [{ task: "a", when: "after", fail: "unavailable" }],
    });
    expect([(await t.settled()).status, log.length]).toEqual(["completed", 1]);
  });
});

describe("hypotheses", () => {
  const hypotheses = ["cache", "race", "typo"];
  async function explore(attemptsPerGoal, right, options = {}) {
    const tried = [];
    const fix = ({ hypothesis }) => {
      tried.push(hypothesis);
      return hypothesis === right ? "fixed" : failing("rejected", `Not ${hypothesis}.`)();
    };
    const t = await start(planOf([{ id: "fix", hypotheses }], { budget: { attemptsPerGoal } }), {
      workers: { fix },
      ...options,
    });
    return { t, tried, result: await t.settled() };
  }

  test("are reserved as one round after a retry has failed, and tried until one holds", async () => {
    const { t, tried, result } = await explore(5, "race");
    expect(tried).toEqual([undefined, undefined, "cache", "race"]);
    expect((await eventsOf(t, "budget.reserved")).map((event) => event.attempts)).toEqual([1, 3]);
    expect(result).toMatchObject({ status: "completed", spent: { attempts: 5 } });
  });

  test("are not started when the whole round does not fit", async () => {
    const { tried, result } = await explore(4, "cache");
    expect([result.status, tried]).toEqual(["failed", Array(4).fill(undefined)]);
  });

  test("are each tried once when none holds", async () => {
    const { tried, result } = await explore(5, "none");
    expect([result.status, tried.slice(2)]).toEqual(["failed", hypotheses]);
  });
});

describe("a review", () => {
  const plan = (review = {}, rest = {}) =>
    planOf(
      [
        { id: "essay", acceptance: ["Cites a source"], review: { assignee: "editor", ...review } },
        { id: "publish", dependsOn: ["essay"] },
      ],
      rest,
    );
  const editor = ({ review: { output, acceptance } }) => ({ pass: output.includes("[1]"), issues: acceptance });

  test("sends its issues back to the author, and only accepted work goes on", async () => {
    const heard = [];
    const essay = (ctx) => (heard.push(...ctx.feedback) ? "So [1]." : "So.");
    const t = await start(plan(), { workers: { essay, editor } });
    expect((await t.settled()).status).toBe("completed");
    expect(heard).toMatchObject([{ source: "review", issues: ["Cites a source"], output: "So." }]);
    expect(t.calls.filter((call) => call.task === "publish")).toMatchObject([{ inputs: { essay: "So [1]." } }]);
  });

  test("rejects a bounded number of times", async () => {
    const t = await start(plan({ maxRejections: 2 }, { budget: { attemptsPerGoal: 10 } }), {
      workers: { essay: (ctx) => `Draft ${ctx.attempt}`, editor },
    });
    expect((await t.settled()).tasks).toMatchObject({ essay: { attempts: 2 }, publish: { status: "blocked" } });
    expect(await whyStopped(t, "essay")).toMatch(/rejected it too often/);
  });

  test.each([
    ["is down", failing("transient")],
    ["gives no verdict", () => "Looks good to me!"],
  ])("that %s is repeated without redoing the work, and is never a pass", async (_, broken) => {
    let reviews = 0;
    const once = await start(plan(), {
      workers: { essay: () => "[1]", editor: (ctx) => (reviews++ ? editor : broken)(ctx) },
    });
    expect(await once.settled()).toMatchObject({ status: "completed", tasks: { essay: { attempts: 1 } } });
    const always = await start(plan(), { workers: { essay: () => "[1]", editor: broken } });
    expect(await always.settled()).toMatchObject({ status: "failed", tasks: { essay: { attempts: 1 } } });
  });

  test("is not paid for while a cheap check fails", async () => {
    let reviews = 0;
    const t = await start(plan(), {
      workers: { essay: { run: () => "", verify: () => "Empty." }, editor: () => ({ pass: ++reviews > 0 }) },
    });
    expect([(await t.settled()).status, reviews]).toEqual(["failed", 0]);
  });

  test("that is absent leaves the criteria reported as unchecked", async () => {
    const t = await start(planOf([{ id: "essay", acceptance: ["Cites a source"] }]));
    expect((await t.settled()).tasks.essay.unchecked).toEqual(["Cites a source"]);
  });
});

describe("work whose evidence fails", () => {
  test("gets one repair, which keeps its steps and writes", async () => {
    const { effect, log } = ticketService();
    let builds = 0;
    async function run(ctx) {
      await ctx.step("build", () => ++builds);
      await ctx.effect(effect, 1);
      return { proof: ctx.feedback.length > 0 };
    }
    const verify = ({ proof }) => proof || failing("unproven")();
    const t = await start(planOf([{ id: "a" }]), { workers: { a: { run, verify } }, effects: [effect] });
    expect([(await t.settled()).status, builds, log.length]).toEqual(["completed", 1, 1]);
  });

  test("may make no new write in the repair, and is not replanned", async () => {
    const { effect, log } = ticketService();
    const a = (ctx) => (ctx.attempt === 1 ? failing("unproven")() : ctx.effect(effect, 1));
    const t = await start(planOf([{ id: "a" }]), { workers: { a }, effects: [effect], replan: () => null });
    expect([await t.settled(), log]).toMatchObject([{ status: "failed", spent: { replans: 0 } }, []]);
  });
});

describe("a missing input", () => {
  const a = (ctx) => ctx.inputs.size ?? failing("missing_input", "Which size?", { blame: "size" })();

  test("is taken from what the run knows, and is a dependency from then on", async () => {
    const t = await start(planOf([{ id: "a" }], { facts: { size: { value: "M" } } }), { workers: { a } });
    expect((await t.settled()).outputs).toEqual({ a: "M" });
    await t.run.correct("size", "L");
    expect((await t.settled()).outputs).toEqual({ a: "L" });
  });

  test("is asked for when what the run knows is of another scope", async () => {
    const facts = { size: { value: "M", scope: { item: "shirt" } } };
    const t = await start(planOf([{ id: "a", scope: { item: "shoe" } }], { facts }), { workers: { a } });
    const { questions } = await t.settled();
    expect(questions).toMatchObject([{ prompt: "Which size?" }]);
    await t.run.answer(questions[0].id, 42);
    expect((await t.settled()).outputs).toEqual({ a: 42 });
  });
});
