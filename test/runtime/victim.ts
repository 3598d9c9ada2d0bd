// Runs the plan in argv until the test kills it. The task named "slow" never ends here.
import { createRuntime } from "../../src/index.ts";
import { nodeCommands } from "../../src/node/index.ts";
import { sqliteStore } from "../../src/sqlite.ts";

const [path, plan] = process.argv.slice(2);
setInterval(() => {}, 60_000);

const runtime = createRuntime({
  store: sqliteStore(path),
  commands: nodeCommands(),
  leaseTtlMs: 3_600_000,
  workers: {
    default: ({ task }) => `${task.id} by the first`,
    async slow(ctx) {
      await ctx.step("draft", () => "draft by the first");
      console.log("slow");
      await new Promise(() => {});
    },
  },
});
await runtime.start(JSON.parse(plan), { id: "run" });
