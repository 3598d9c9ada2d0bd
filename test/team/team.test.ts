import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { modelCoordinator, modelReviewer, modelWorker } from "../../src/agents/index.ts";
import { memoryStore, TaskFailure } from "../../src/index.ts";
import { nodeCommands } from "../../src/node/index.ts";
import { sqliteStore } from "../../src/sqlite.ts";
import {
  createPlanArtifact,
  exportExecutedPlan,
  restore,
  runFromPlan,
  runTasks,
  runTeam,
} from "../../src/team/index.ts";
import { scratch, serve } from "../agents/support.ts";

const goal = "Research heat pumps, then write a brief";
const simpleGoal = "Write a haiku";
const drafted = () => {
  const id = crypto.randomUUID();
  return [
    { id, title: "Research", description: "Find sources.", assignee: "researcher" },
    {
      id: "2",
      title: "Write the brief",
      description: "Write.",
      assignee: "writer",
      dependsOn: [id],
      acceptance: ["Cites"],
      review: { assignee: "critic" },
    },
  ];
};

/** Each member's instructions are its name, which tells the server who is asking. */
async function setUp(override = (_who) => undefined) {
  const callers = [];
  const server = await serve(async ({ system }) => {
    const who = system.startsWith("You plan") ? "plan" : /I am (\w+)/.exec(system)[1];
    callers.push(who);
    const scripted = { plan: JSON.stringify({ tasks: drafted() }), critic: '{"pass": true}' };
    return (await override(who)) ?? scripted[who] ?? `${who} ${callers.length}`;
  });
  const as = (name, description) => ({
    model: server.model,
    instructions: `I am ${name}`,
    ...(description && { description }),
  });
  const workers = {
    researcher: modelWorker(as("researcher", "Finds sources")),
    writer: modelWorker(as("writer", "Writes prose and poems")),
    critic: modelReviewer(as("critic", "Checks claims")),
    coordinator: modelCoordinator(as("synthesis")),
  };
  const team = { workers };
  const freeze = async () => createPlanArtifact(await runTeam(team, goal, { planOnly: true }));
  return { ...server, callers, team, freeze };
}
const sum = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;
const gone = () => {
  throw new TaskFailure("unavailable", "It is gone.");
};

describe("runTeam", () => {
  test("plans, runs and synthesizes, and counts every token by agent", async () => {
    const { team, callers, requests, tokens } = await setUp();
    const result = await runTeam(team, goal, { constraints: { length: "Under 200 words." } });

    expect(callers).toEqual(["plan", "researcher", "writer", "critic", "synthesis"]);
    expect(result).toMatchObject({ success: true, agentResults: { coordinator: { output: "synthesis 5" } } });
    expect(result.outputs).toEqual({ research: "researcher 2", "write-the-brief": "writer 3" });
    expect(requests[0].prompt).toMatch(/<agents>[\s\S]*Finds sources[\s\S]*<reviewers>[\s\S]*Checks claims/);
    expect(requests[4].prompt).toMatch(/researcher 2[\s\S]*writer 3/);
    for (const { prompt } of requests) expect(prompt).toContain("Under 200 words.");
    expect([sum(result.totalTokenUsage), result.run.spent.cost]).toEqual([tokens(), tokens()]);
    expect(sum(result.agentResults.critic.tokenUsage)).toBe(requests[3].tokens);
    expect(sum(result.agentResults.coordinator.tokenUsage)).toBe(requests[0].tokens + requests[4].tokens);
    expect(sum(result.tasks[1].metrics.tokenUsage)).toBe(requests[2].tokens + requests[3].tokens);
  });

  test("hands a simple goal to the agent that fits it, with no coordinator", async () => {
    const { team, callers } = await setUp();
    expect((await runTeam(team, simpleGoal)).agentResults).toEqual({
      writer: expect.objectContaining({ output: "writer 1" }),
    });
    expect(callers).toEqual(["writer"]);
  });

  test.each([
    [simpleGoal, { shortcut: false }],
    ["Find sources. Write them up.", {}],
    ["Find sources and summarize them", {}],
    ["先收集资料，然后写报告", {}],
    ["long ".repeat(50), {}],
  ])("plans for %j with %j", async (text, options) => {
    const { team, callers } = await setUp();
    await runTeam(team, text, { ...options, onPlanReady: () => false });
    expect(callers).toEqual(["plan"]);
  });

  test("planning counts against the budget", async () => {
    const { team, callers } = await setUp();
    const result = await runTeam(team, goal, { budget: { cost: 10 } });
    expect([result.success, callers]).toEqual([false, ["plan"]]);
    expect(result.error).toContain("budget");
  });

  test("a failed task is named to the synthesis and in the result", async () => {
    const { team, requests } = await setUp((who) => (who === "writer" ? { status: 400, text: "Too long" } : undefined));
    const result = await runTeam(team, goal);
    expect(result).toMatchObject({
      success: false,
      run: { status: "partial" },
      agentResults: { writer: { success: false } },
    });
    expect(result.error).toMatch(/write-the-brief.*Too long/);
    expect(requests.at(-1).prompt).toMatch(/<missing_inputs>\n.*Too long/);
  });

  test("nothing is synthesized when no task has a result", async () => {
    const { team, callers } = await setUp((who) => (who === "researcher" ? { status: 400 } : undefined));
    expect([(await runTeam(team, goal)).run.status, callers]).toEqual(["failed", ["plan", "researcher"]]);
  });

  test.each(["plan", "researcher"])("aborting during the %s call cancels the run", async (at) => {
    const controller = new AbortController();
    const { team, callers } = await setUp((who) => (who === at ? new Promise(() => controller.abort()) : undefined));
    const result = await runTeam(team, goal, { signal: controller.signal });
    expect([result.success, callers.at(-1)]).toEqual([false, at]);
    expect(result.error).toContain("cancelled");
  });

  test("onRun can follow the streamed text", async () => {
    const { team } = await setUp();
    let heard = null;
    const listen = async (run) => {
      let text = "";
      for await (const { data } of run.progress()) text += data.text;
      return text;
    };
    await runTeam(team, simpleGoal, { onRun: (run) => (heard = listen(run)) });
    expect(await heard).toBe("writer 1");
  });

  test("misuse is refused before any request", async () => {
    const { team, callers } = await setUp();
    const { coordinator, ...agents } = team.workers;
    await expect(runTeam(team, goal, { planonly: true })).rejects.toThrow(/no option "planonly".*planOnly/);
    await expect(runTeam(team, goal, { planOnly: "yes" })).rejects.toThrow(/true or false/);
    await expect(runTeam(team, " ")).rejects.toThrow(/needs a goal/);
    await expect(runTeam(team, goal, { budget: { cots: 1 } })).rejects.toMatchObject({ code: "invalid_plan" });
    await expect(runTeam(team, goal, { checkpoint: { runId: "a" } })).rejects.toThrow(/checkpoint.store/);
    await expect(runTeam({ workers: agents }, goal)).rejects.toThrow(/no coordinator/);
    await expect(runTeam({ workers: { coordinator } }, goal)).rejects.toThrow(/no agent/);
    await expect(runTeam({}, goal)).rejects.toThrow(/needs `workers`/);
    expect(callers).toEqual([]);
  });
});

describe("a preview", () => {
  test.each([goal, simpleGoal])("of %j has pending tasks and only the coordinator's call", async (text) => {
    const { team, callers, tokens } = await setUp();
    const preview = await runTeam(team, text, { planOnly: true });
    expect(preview).toMatchObject({
      planOnly: true,
      success: true,
      tasks: [{ status: "pending" }, { status: "pending" }],
    });
    expect(preview.tasks.filter((task) => "metrics" in task)).toEqual([]);
    expect([callers, Object.keys(preview.agentResults)]).toEqual([["plan"], ["coordinator"]]);
    expect(sum(preview.totalTokenUsage)).toBe(tokens());
  });

  test.each([
    [goal, true, ["plan"]],
    [goal, false, ["plan"]],
    [simpleGoal, false, []],
  ])("onPlanReady rejects the plan for %j (planOnly: %s)", async (text, planOnly, calls) => {
    const { team, callers } = await setUp();
    const onPlanReady = vi.fn(async () => false);
    const result = await runTeam(team, text, { planOnly, onPlanReady });
    expect([result.success, "planOnly" in result, callers]).toEqual([false, false, calls]);
    expect(onPlanReady).toHaveBeenCalledExactlyOnceWith(result.plan.tasks);
    expect(() => createPlanArtifact(result)).toThrow(/rejected the plan/);
  });
});

describe("an artifact", () => {
  test("is plain data with no result, status or metric, and the same for the same plan", async () => {
    const { freeze } = await setUp();
    const plan = await freeze();
    expect(plan).toStrictEqual({
      version: 1,
      goal,
      frozen: true,
      tasks: [
        { id: "research", title: "Research", description: "Find sources.", assignee: "researcher" },
        { ...drafted()[1], id: "write-the-brief", dependsOn: ["research"] },
      ],
    });
    expect(JSON.stringify(await freeze())).toBe(JSON.stringify(plan));
  });

  test("is not made from a run, or from a task without a description", async () => {
    const { team } = await setUp();
    const executed = await runTeam(team, goal);
    expect(() => createPlanArtifact(executed)).toThrow(/only a plan-only result.*exportExecutedPlan/);
    const terse = { workers: { ...team.workers, coordinator: () => [{ id: "a", assignee: "writer" }] } };
    const preview = await runTeam(terse, goal, { planOnly: true });
    expect(() => createPlanArtifact(preview)).toThrow(/"a" has no description/);
    expect(() => exportExecutedPlan(preview)).toThrow(/createPlanArtifact/);
  });

  test("keeps checks and retry settings, and the replay is held to them", async () => {
    const checks = [[process.execPath, "-e", "process.exit(1)"]];
    const task = {
      id: "a",
      description: "A",
      checks,
      memoryScope: "all",
      maxRetries: 1,
      retryDelayMs: 1,
      retryBackoff: 3,
    };
    const team = { commands: nodeCommands(), workers: { a: () => 1, coordinator: () => [task] } };
    const plan = createPlanArtifact(await runTeam(team, goal, { planOnly: true }));
    expect(plan.tasks).toEqual([{ ...task, title: "a" }]);
    expect((await runFromPlan(team, plan)).tasks).toMatchObject([{ status: "failed", metrics: { attempts: 2 } }]);
  });
});

describe("a replay", () => {
  test("asks no coordinator, synthesizes nothing, reviews as planned, and pins the graph but not the answers", async () => {
    const { team, callers, freeze } = await setUp();
    const plan = JSON.parse(JSON.stringify(await freeze()));
    const [first, second] = [await runFromPlan(team, plan), await runFromPlan(team, plan)];
    expect(callers.join()).toBe("plan,researcher,writer,critic,researcher,writer,critic");
    expect([first.plan, second.plan]).toEqual([plan, plan]);
    expect(first.agentResults).not.toHaveProperty("coordinator");
    expect([first.outputs.research, second.outputs.research]).toEqual(["researcher 2", "researcher 5"]);
  });

  test("runs a plan as it was edited", async () => {
    const { team, callers, requests, freeze } = await setUp();
    const plan = await freeze();
    Object.assign(plan.tasks[0], { assignee: "writer", description: "Reworded.", dependsOn: ["added"] });
    plan.tasks[1] = { id: "added", title: "Added", description: "First.", assignee: "researcher" };
    expect((await runFromPlan(team, plan)).success).toBe(true);
    expect(callers).toEqual(["plan", "researcher", "writer"]);
    expect(requests[2].prompt).toContain("Reworded.");
  });

  test.each([
    [/"nowhere", which is not in the plan/, (plan) => plan.tasks[1].dependsOn.push("nowhere")],
    [/cycle/, (plan) => (plan.tasks[0].dependsOn = ["write-the-brief"])],
    [/version 2/, (plan) => (plan.version = 2)],
    [/version/, (plan) => delete plan.version],
    [/Did you mean "writer"/, (plan) => (plan.tasks[1].assignee = "writter")],
  ])("refuses a broken plan before any task runs: %s", async (message, edit) => {
    const { team, callers, freeze } = await setUp();
    const plan = await freeze();
    edit(plan);
    await expect(runFromPlan(team, plan)).rejects.toThrow(message);
    expect(callers).toEqual(["plan"]);
  });

  test.each([
    ["runTasks", runTasks],
    ["runFromPlan", (team, tasks) => runFromPlan(team, { version: 1, tasks })],
  ])("%s runs independent tasks side by side, and dependants after them", async (_, run) => {
    const waiting = [];
    const meet = ({ task }) =>
      new Promise((resolve) => {
        if (waiting.push(() => resolve(task.id)) === 2) for (const release of waiting) release();
      });
    const workers = { a: meet, b: meet, join: ({ inputs }) => inputs.a + inputs.b };
    expect(
      (await run({ workers }, [{ id: "join", dependsOn: ["a", "b"] }, { id: "a" }, { id: "b" }])).outputs.join,
    ).toBe("ab");
  });

  test("is never replanned, while the plan that a replanned run ended with can be exported and replayed", async () => {
    const replan = vi.fn(({ planVersion }) => ({
      baseVersion: planVersion,
      reason: "Gone",
      evidence: [],
      update: [{ id: "a", assignee: "mirror" }],
    }));
    const team = {
      replan,
      workers: { gone, mirror: () => 1, coordinator: ({ input }) => (input.job === "plan" ? tasks : "all") },
    };
    const tasks = [{ id: "a", assignee: "gone" }];
    expect((await runFromPlan(team, { version: 1, tasks })).success).toBe(false);
    expect(replan).not.toHaveBeenCalled();

    const ended = exportExecutedPlan(await runTeam(team, goal));
    expect(ended.tasks).toEqual([{ id: "a", title: "a", assignee: "mirror" }]);
    expect((await runFromPlan(team, ended)).outputs).toEqual({ a: 1 });
  });

  const foreign = "../shared/plans/open-multi-agent";
  test.skipIf(!existsSync(foreign))("runs open-multi-agent's artifacts unedited", async () => {
    const files = readdirSync(foreign).filter((name) => name.endsWith(".json"));
    expect(files).not.toEqual([]);
    for (const name of files) {
      const plan = JSON.parse(readFileSync(`${foreign}/${name}`, "utf8"));
      const workers = Object.fromEntries(plan.tasks.map(({ assignee = "default" }) => [assignee, () => "ok"]));
      expect(Object.keys((await runFromPlan({ workers }, plan)).outputs)).toEqual(plan.tasks.map(({ id }) => id));
    }
  });
});

describe("a checkpoint", () => {
  /** Stops a call as a dying process would, while `at` waits for the model. The call itself ends with the test. */
  async function interruptedAt(at, begin) {
    const store = sqliteStore(`${scratch()}/runs.db`);
    onTestFinished(() => store.close());
    const checkpoint = { store, runId: "brief" };
    let reach = null;
    const reached = new Promise((resolve) => (reach = resolve));
    const setup = await setUp((who) => (who === at && reach ? new Promise(() => (reach = void reach())) : undefined));
    const stopped = new Error("stopped");
    const onRun = (run) => {
      const { settled } = run;
      run.settled = () => Promise.race([settled(), reached.then(() => Promise.reject(stopped))]);
    };
    await expect(begin(setup, { checkpoint, onRun })).rejects.toBe(stopped);
    return { ...setup, checkpoint };
  }

  test.each([
    ["plan", "plan,plan,researcher,writer,critic,synthesis"],
    ["writer", "plan,researcher,writer,writer,critic,synthesis"],
    ["synthesis", "plan,researcher,writer,critic,synthesis,synthesis"],
  ])("of runTeam, stopped in the %s call, repeats that alone and synthesizes", async (at, calls) => {
    const { team, checkpoint, callers, tokens } = await interruptedAt(at, ({ team }, options) =>
      runTeam(team, goal, options),
    );
    const result = await restore(team, { checkpoint });
    expect([callers.join(), result.agentResults.coordinator.output]).toEqual([calls, "synthesis 6"]);
    expect(sum(result.totalTokenUsage)).toBe(tokens());

    expect((await runTeam(team, goal, { checkpoint })).outputs).toEqual(result.outputs);
    await expect(runTeam(team, "Another goal", { checkpoint })).rejects.toMatchObject({ code: "run_exists" });
    expect(callers.join()).toBe(calls);
  });

  test.each([goal, simpleGoal])("of %j is not passed off as the answer to other terms", async (text) => {
    const { team, callers } = await setUp();
    const checkpoint = { store: memoryStore(), runId: "terms" };
    const terms = {
      checkpoint,
      facts: { city: { value: "Oslo" } },
      constraints: { tone: "Dry" },
      budget: { cost: 1e6 },
    };
    const { outputs } = await runTeam(team, text, terms);
    const calls = callers.length;
    for (const other of [
      { facts: { city: { value: "Rome" } } },
      { facts: {} },
      { constraints: { tone: "Warm" } },
      { budget: undefined },
    ])
      await expect(runTeam(team, text, { ...terms, ...other })).rejects.toMatchObject({ code: "run_exists" });
    expect([(await runTeam(team, text, terms)).outputs, callers.length]).toEqual([outputs, calls]);
  });

  test("of runTeam keeps its synthesis when it is restored with its plan, edited or not", async () => {
    const { team, callers, requests } = await setUp();
    const checkpoint = { store: memoryStore(), runId: "edited" };
    const { plan } = await runTeam(team, goal, { checkpoint });
    expect((await restore(team, { checkpoint, plan })).agentResults.coordinator.output).toBe("synthesis 5");

    const tasks = [plan.tasks[0], { id: "added", description: "More.", assignee: "writer" }];
    const { agentResults } = await restore(team, { checkpoint, plan: { ...plan, tasks } });
    expect([callers.slice(5), agentResults.coordinator.output]).toEqual([["writer", "synthesis"], "synthesis 7"]);
    expect(requests[6].prompt).toContain("writer 6");
  });

  test("of a preview restores to a preview", async () => {
    const { team, checkpoint, callers } = await interruptedAt("plan", ({ team }, options) =>
      runTeam(team, goal, { ...options, planOnly: true }),
    );
    expect([(await restore(team, { checkpoint })).planOnly, callers]).toEqual([true, ["plan", "plan"]]);
  });

  test("of a replay is restored with its artifact, and refuses an edited one", async () => {
    let plan = null;
    const { team, checkpoint, callers } = await interruptedAt("writer", async ({ team, freeze }, options) => {
      plan = await freeze();
      return runFromPlan(team, plan, options);
    });
    const edited = { ...plan, tasks: plan.tasks.slice(0, 1) };
    await expect(restore(team, { checkpoint, plan: edited })).rejects.toMatchObject({ code: "plan_frozen" });
    expect((await restore(team, { checkpoint, plan })).success).toBe(true);
    expect(callers.join()).toBe("plan,researcher,writer,writer,critic");
  });

  test("does not let a rejected plan slip past onPlanReady", async () => {
    const { team, callers } = await setUp();
    const checkpoint = { store: memoryStore(), runId: "gated" };
    await runTeam(team, goal, { checkpoint, onPlanReady: () => false });
    await expect(restore(team, { checkpoint })).rejects.toThrow(/not been approved/);
    expect(callers).toEqual(["plan"]);
    expect((await restore(team, { checkpoint, onPlanReady: () => true })).success).toBe(true);
  });

  test("may be shared by a preview and its replay", async () => {
    const { team } = await setUp();
    const checkpoint = { store: memoryStore(), runId: "shared" };
    const plan = createPlanArtifact(await runTeam(team, goal, { checkpoint, planOnly: true }));
    const { success, agentResults } = await runFromPlan(team, plan, { checkpoint });
    expect([success, Object.keys(agentResults)]).toEqual([true, ["researcher", "writer", "critic"]]);
  });

  test("that is empty is started from the artifact, and without one is an error", async () => {
    const { team, freeze } = await setUp();
    const checkpoint = { store: memoryStore(), runId: "new" };
    await expect(restore(team, { checkpoint })).rejects.toMatchObject({ code: "unknown_run" });
    expect((await restore(team, { checkpoint, plan: await freeze() })).success).toBe(true);
  });

  test("is opt-in: only with one does runTasks remember", async () => {
    const a = vi.fn(() => 1);
    const checkpoint = { store: memoryStore(), runId: "once" };
    for (const options of [{}, {}, { checkpoint }, { checkpoint }])
      await runTasks({ workers: { a } }, [{ id: "a" }], options);
    expect(a).toHaveBeenCalledTimes(3);
  });
});
