// One measurement of Restitch in a process of its own: node restitch.js <measurement> <db> [arguments]
import { statSync } from "node:fs";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { payload, planOf } from "./shapes.js";

const [measurement, db, ...args] = process.argv.slice(2);
const importedAt = performance.now();
const { createRuntime, defineEffect } = await import("../../dist/node/index.js");
const { sqliteStore } = await import("../../dist/node/sqlite.js");
const importMs = performance.now() - importedAt;

const open = (workers = { default: (ctx) => payload(ctx.task.id) }) =>
  createRuntime({ store: sqliteStore(db), workers });
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function timed(fn) {
  const startedAt = performance.now();
  await fn();
  return performance.now() - startedAt;
}

async function complete(run) {
  const { status } = await (await run).settled();
  if (status !== "completed") throw new Error(`The run ended ${status}.`);
}

const measurements = {
  import: async () => ({ ms: importMs }),

  async run(shape, n) {
    const [runtime, plan] = [open(), planOf(shape, Number(n))];
    await runtime.list();
    const ms = await timed(() => complete(runtime.start(plan, { id: "bench" })));
    await runtime.close();
    return { ms, bytes: statSync(db).size, rssMb: (process.resourceUsage().maxRSS * 1024) / 1e6 };
  },

  async restore() {
    const runtime = open();
    const ms = await timed(() => runtime.restore("bench"));
    await runtime.close();
    return { ms };
  },

  /** From correcting a fact until the last of its ten descendants is verified again, beside `n` other tasks. */
  async correct(n) {
    const plan = { ...planOf("layered", Number(n) - 10), facts: { c0: { value: 0 } } };
    for (let i = 1; i <= 10; i++) plan.tasks.push({ id: `c${i}`, assignee: "add", dependsOn: [`c${i - 1}`] });
    const runtime = open({ default: (ctx) => payload(ctx.task.id), add: (ctx) => Object.values(ctx.inputs)[0] + 1 });
    const run = await runtime.start(plan);
    await complete(run);
    const times = [];
    for (let round = 1; round <= 101; round++) {
      const redo = async () => {
        await run.correct("c0", round * 100);
        while ((await run.explain("c10")).artifact?.value !== round * 100 + 10);
      };
      times.push(await timed(redo));
    }
    await runtime.close();
    return { ms: median(times) };
  },

  /** The longest that the process is kept from its timers while a correction dirties and redoes `n` tasks. */
  async mass(n) {
    const plan = { ...planOf("layered", Number(n)), facts: { root: { value: 0 } } };
    for (const task of plan.tasks) if (task.dependsOn.length === 0) task.dependsOn = ["root"];
    let round = 0;
    const runtime = open({ default: (ctx) => payload(`${ctx.task.id}/${round}`) });
    const run = await runtime.start(plan);
    await complete(run);
    const delay = monitorEventLoopDelay({ resolution: 1 });
    delay.enable();
    await sleep(10);
    await run.correct("root", ++round);
    await complete(run);
    await sleep(10);
    await runtime.close();
    return { ms: delay.max / 1e6 };
  },

  /** The processor time that `n` runs, each waiting for an answer, take in a second. */
  async parked(n) {
    const runtime = open({ default: (ctx) => ctx.ask("go", { prompt: "Go on?", timeoutMs: 3_600_000 }) });
    for (let i = 0; i < Number(n); i++) await (await runtime.start(planOf("chain", 1))).settled();
    await sleep(10_000);
    const before = process.cpuUsage();
    await sleep(10_000);
    const { user, system } = process.cpuUsage(before);
    await runtime.close();
    return { ms: (user + system) / 10_000 };
  },

  /** Cancelling a chain of `n` tasks and compensating the write of each. */
  async undo(n) {
    const write = defineEffect({ name: "write", execute: () => null, compensate: () => {} });
    const runtime = open({ default: { effects: [write], run: (ctx) => ctx.effect(write, null) } });
    const run = await runtime.start(planOf("chain", Number(n)));
    await complete(run);
    const ms = await timed(() => run.cancel({ compensate: true }).then(() => run.settled()));
    await runtime.close();
    return { ms };
  },

  /** Ten 20 ms tasks in a chain beside two of 100 ms, against the same sleeps with no runtime, once warm. */
  async overlap() {
    const chain = (name, n, ms) =>
      Array.from({ length: n }, (_, i) => ({ id: name + i, input: ms, dependsOn: i ? [name + (i - 1)] : [] }));
    const chains = [chain("fast", 10, 20), chain("slow", 2, 100)];
    const runtime = open({ default: ({ input, task }) => (input ? sleep(input, payload(task.id)) : task.id) });
    await complete(runtime.start(planOf("chain", 2000)));
    const inTurn = async (tasks) => {
      for (const task of tasks) await sleep(task.input);
    };
    const [ours, bare] = [[], []];
    for (let round = 0; round < 15; round++) {
      ours.push(await timed(() => complete(runtime.start({ version: 1, tasks: chains.flat() }))));
      bare.push(await timed(() => Promise.all(chains.map(inTurn))));
    }
    await runtime.close();
    return { ms: median(ours), bareMs: median(bare) };
  },
};

console.log(JSON.stringify(await measurements[measurement](...args)));
