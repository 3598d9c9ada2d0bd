import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { createRuntime } from "../../src/index.ts";
import { nodeCommands } from "../../src/node/index.ts";
import { sqliteStore } from "../../src/sqlite.ts";
import { fakeClock, runScenario, summarize, testRun } from "../../src/testing/index.ts";
import { eventsOf, failing, planOf, ran, start, ticketService } from "./support.ts";

describe("the fake clock", () => {
  test("fires timers in order, each at its own time, and none that was cleared or is not due", async () => {
    const clock = fakeClock(0);
    const fired = [];
    const note = () => fired.push(clock.now());
    clock.setTimeout(note, 30);
    clock.setTimeout(note, 101);
    clock.clearTimeout(clock.setTimeout(note, 20));
    void clock.sleep(10).then(() => clock.setTimeout(note, 5));
    await clock.advance(100);
    expect([fired, clock.now()]).toEqual([[15, 30], 100]);
  });

  test("drives a plain runtime through a long backoff", async () => {
    const clock = fakeClock(0);
    const a = (ctx) => (ctx.attempt === 1 ? failing("transient", "Busy.", { retryAfterMs: 600_000 })() : clock.now());
    const runtime = createRuntime({ clock, workers: { a } });
    const run = await runtime.start(planOf([{ id: "a" }]));
    expect((await clock.until(run.settled())).outputs).toEqual({ a: 600_000 });
    await runtime.close();
  });

  test("passes on a rejection, and refuses to go backwards", async () => {
    const clock = fakeClock();
    await expect(clock.until(clock.sleep(5).then(failing("refused", "No.")))).rejects.toThrow("No.");
    await expect(clock.advance(-1)).rejects.toMatchObject({ code: "invalid_argument" });
  });

  test("gives up on a promise that outlasts endless timers", async () => {
    const clock = fakeClock();
    const tick = () => clock.setTimeout(tick, 1);
    tick();
    await expect(clock.until(new Promise(() => {}))).rejects.toMatchObject({ code: "limit_exceeded" });
  });

  test("stands still in a test run while a worker does real I/O", async () => {
    const a = () => new Promise((resolve) => setTimeout(resolve, 30, "read"));
    const t = await start(planOf([{ id: "a", timeoutMs: 1 }]), { workers: { a } });
    expect((await t.settled()).tasks.a).toEqual({ status: "verified", attempts: 1 });
  });
});

describe("faults", () => {
  test("strike as often as they say, and only the worker that they name", async () => {
    const t = await start(planOf([{ id: "a", alternatives: ["spare"] }, { id: "b" }]), {
      workers: { spare: () => "spare" },
      faults: [
        { task: "a", worker: "default", fail: "unavailable", times: Number.POSITIVE_INFINITY },
        { task: "b", fail: new Error("Odd."), times: 2 },
      ],
    });
    expect(await t.settled()).toMatchObject({ outputs: { a: "spare" }, tasks: { b: { attempts: 3 } } });
  });

  test("a delay runs into the task's timeout", async () => {
    const t = await start(planOf([{ id: "a", timeoutMs: 1000 }]), { faults: [{ task: "a", delayMs: 5000 }] });
    expect((await t.settled()).tasks.a).toEqual({ status: "verified", attempts: 2 });
  });

  test.each([
    ["before", 1, ["call"]],
    ["after", 1, ["reconcile"]],
  ])("an error %s a write leaves %i write", async (when, writes, by) => {
    const { effect, log } = ticketService();
    const t = await start(planOf([{ id: "a" }]), {
      workers: { a: { run: (ctx) => ctx.effect(effect, 1), effects: [effect] } },
      effects: [effect],
      faults: [{ effect: "ticket", when, fail: "transient" }],
    });
    expect((await t.settled()).status).toBe("completed");
    expect(log).toHaveLength(writes);
    expect((await eventsOf(t, "effect.done")).map((event) => event.by)).toEqual(by);
  });

  test("strike commands too", async () => {
    const command = [process.execPath, "-p", "'real'"];
    const t = await start(
      planOf([
        { id: "a", command },
        { id: "b", command, parse: "json" },
      ]),
      {
        commands: nodeCommands(),
        faults: [
          { task: "a", fail: "transient" },
          { task: "b", returns: { fake: true } },
        ],
      },
    );
    expect((await t.settled()).outputs).toEqual({ a: "real", b: { fake: true } });
    expect(ran(t)).toEqual(["a", "b", "a"]);
  });

  test("a crash leaves a real store as a kill would, and what died makes no write", async () => {
    const folder = mkdtempSync(join(tmpdir(), "restitch-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const { effect, log } = ticketService();
    const clock = fakeClock();
    const t = await start(planOf([{ id: "a" }, { id: "b" }]), {
      clock,
      store: sqliteStore(join(folder, "runs.db")),
      effects: [effect],
      workers: { a: (ctx) => clock.sleep(1000).then(() => ctx.effect(effect, ctx.attempt)) },
      faults: [{ task: "b", delayMs: 10, crash: true }],
    });
    expect((await t.settled()).status).toBe("completed");
    expect(await eventsOf(t, "task.lost")).toMatchObject([{ crashed: true }, { crashed: true }]);
    expect(log).toEqual([["open", 2]]);
  });

  test.each([
    [{ task: "a" }, /no single outcome/],
    [{ task: "a", fail: "transient", crash: true }, /no single outcome/],
    [{ task: "a", fial: "transient" }, /fial/],
    [{ task: "a", fail: "transient", times: 0 }, /times/],
    [{ effect: "ticket", call: "undo", crash: true }, /call/],
  ])("%j is refused", async (fault, message) => {
    const started = testRun(planOf([{ id: "a" }]), { workers: { a: () => 1 }, faults: [fault] });
    await expect(started).rejects.toMatchObject({ code: "invalid_argument", message: expect.stringMatching(message) });
  });

  test("bad options and plans get the runtime's own errors", async () => {
    const plan = planOf([{ id: "a" }]);
    await expect(testRun(plan, { workers: { a: 7 } })).rejects.toMatchObject({ code: "invalid_config" });
    await expect(testRun(plan, { clock: Date })).rejects.toMatchObject({ code: "invalid_config" });
    await expect(testRun(plan)).rejects.toMatchObject({ code: "invalid_plan" });
  });
});

describe("a scenario's report", () => {
  const chain = (rest) => ({
    name: "chain",
    plan: planOf([
      { id: "read" },
      { id: "sum", dependsOn: ["read"] },
      { id: "tell", dependsOn: ["sum"] },
      { id: "aside" },
    ]),
    ...rest,
    workers: {
      read: () => 1,
      sum: (ctx) => ctx.inputs.read + 1,
      tell: (ctx) => `${ctx.inputs.sum}`,
      aside: () => 0,
      ...rest.workers,
    },
  });
  const misread = { task: "read", returns: 100 };
  const truth = { rootCause: "read", discard: ["read", "sum"], outputs: { tell: "2" } };
  const blaming = (blame) => ({ task: "tell", fail: "upstream", blame });

  const good = () => runScenario(chain({ faults: [misread, blaming("read")], expect: truth }));
  const misblamed = () => runScenario(chain({ faults: [misread, blaming("sum")], expect: truth }));
  const hopeless = () =>
    runScenario(chain({ faults: [{ task: "tell", fail: "unauthorized" }], expect: { status: "partial" } }));
  const wasteful = () =>
    runScenario(
      chain({
        async act(t) {
          await t.settled();
          await t.run.invalidate("aside");
        },
        expect: {},
      }),
    );
  function doubled() {
    const sent = [];
    return runScenario(
      chain({
        workers: { tell: () => sent.push("mail") },
        faults: [{ task: "tell", when: "after", fail: "transient" }],
        expect: { outside: { read: () => sent, writes: ["mail"] } },
      }),
    );
  }

  test("finds nothing wrong with an exact recovery", async () => {
    expect(await good()).toMatchObject({ problems: [], recovered: true, rootCause: { correct: true } });
  });

  test("shows a wrong root cause, a recovery too narrow and dirty reuse, though the run completed", async () => {
    expect(await misblamed()).toMatchObject({
      result: { status: "completed" },
      recovered: false,
      rootCause: { found: ["sum"], correct: false },
      tooNarrow: ["read"],
      dirtyReuse: ["sum", "tell"],
      trustedReuse: { kept: 1, of: 2 },
      problems: [
        'The root cause is "read", but the run named "sum".',
        '"tell" ended with "101", not "2".',
        'These results had to go, and still stand: "read".',
        'These results rest on one that is out of date: "sum", "tell".',
      ],
    });
  });

  test("shows a recovery too wide", async () => {
    expect(await wasteful()).toMatchObject({
      recovered: true,
      tooWide: ["aside"],
      trustedReuse: { kept: 3, of: 4 },
      problems: ['These tasks could be kept, and ran again: "aside".'],
    });
  });

  test("shows a write that was repeated outside the ledger", async () => {
    expect(await doubled()).toMatchObject({ recovered: false, duplicateWrites: ["mail"] });
  });

  test("shows a missing write, a wrong end and a fault that never struck", async () => {
    const { problems } = await runScenario(
      chain({
        faults: [{ task: "raed", fail: "transient" }],
        expect: { status: "waiting", outside: { read: () => [], writes: ["mail"] } },
      }),
    );
    expect(problems).toEqual([
      'The fault of task "raed" never struck. Did you mean "read"?',
      "The run ended as completed, not waiting.",
      'These writes are missing: "mail".',
    ]);
  });

  test("counts neither a person's correction nor an answer for an input out of scope as dirty", async () => {
    const report = await runScenario(
      chain({
        plan: planOf(
          [
            { id: "sum", dependsOn: ["read"], scope: { year: "2030" } },
            { id: "tell", dependsOn: ["sum"] },
          ],
          {
            facts: { read: { value: 1, scope: { year: "2029" } } },
          },
        ),
        async act(t) {
          await t.run.answer((await t.settled()).questions[0].id, 5);
          await t.settled();
          await t.run.correct("tell", "six");
        },
        expect: { discard: ["tell"], outputs: { sum: 6, tell: "six" } },
      }),
    );
    expect(report.problems).toEqual([]);
  });

  test.each([
    [{ keep: ["summ"] }, /"summ".*Did you mean "sum"/],
    [{ rootCause: "nowhere" }, /"nowhere"/],
    [{ keep: ["sum"], discard: ["sum"] }, /both keeps and discards/],
    [{ discrad: [] }, /discrad/],
  ])("refuses the truth %j", async (given, message) => {
    await expect(runScenario(chain({ expect: given }))).rejects.toThrow(message);
  });

  test("sums up with both denominators", async () => {
    expect(summarize(await Promise.all([good(), misblamed(), hopeless(), wasteful(), doubled()]))).toEqual({
      success: { count: 2, of: 5 },
      successOfRecoverable: { count: 2, of: 4 },
      rootCauseAccuracy: { count: 1, of: 2 },
      tooWide: { count: 1, of: 5 },
      tooNarrow: { count: 1, of: 5 },
      trustedReuse: { count: 13, of: 15 },
      dirtyReuse: 2,
      duplicateWrites: 1,
    });
  });
});
