// Opens one ticket at the service in argv, and kills itself at the named point.
import { createRuntime, defineEffect } from "../../src/index.ts";
import { sqliteStore } from "../../src/sqlite.ts";

const [path, url, point, options = ""] = process.argv.slice(2);
const reach = (here) => here === point && process.kill(process.pid, "SIGKILL");
const began = performance.now();
let firstWorkMs = null;
const work = () => (firstWorkMs ??= performance.now() - began);

const openTicket = defineEffect({
  name: "openTicket",
  settleMs: 200,
  async execute(args, { idempotencyKey }) {
    reach("after the intent");
    const response = await fetch(`${url}/${idempotencyKey}`, { method: "POST", body: JSON.stringify(args) });
    reach("after the service's commit");
    return response.json();
  },
  async reconcile(_, { idempotencyKey }) {
    work();
    const receipt = await (await fetch(`${url}/${idempotencyKey}`)).json();
    return receipt ? { outcome: "done", receipt } : { outcome: "absent" };
  },
  ...(options === "blind" && { reconcile: undefined }),
});

const runtime = createRuntime({
  store: sqliteStore(path),
  leaseTtlMs: 3_600_000,
  effects: [openTicket],
  workers: {
    async ticket(ctx) {
      work();
      reach("before the intent");
      const receipt = await ctx.effect(openTicket, { title: "Printer on fire" });
      reach("after the receipt");
      return receipt;
    },
  },
});
const run = await runtime.start({ version: 1, tasks: [{ id: "ticket" }] }, { id: "run" });
console.log(JSON.stringify({ ...(await run.settled()), firstWorkMs }));
await runtime.close();
