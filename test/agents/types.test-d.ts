import { tool } from "ai";
import { expectTypeOf } from "vitest";
import * as z from "zod";
import {
  modelCoordinator,
  modelJudge,
  modelReplanner,
  modelReviewer,
  modelWorker,
  writingTool,
} from "../../src/agents/index.ts";
import { createRuntime, defineEffect } from "../../src/index.ts";
import { runTeam, type Team } from "../../src/team/index.ts";

const effect = defineEffect({ name: "ticket", execute: (args: { title: string }) => args.title.length });

const writer = modelWorker({
  output: z.object({ words: z.number() }),
  verify: (value) => expectTypeOf(value).toEqualTypeOf<{ words: number }>(),
  tools: {
    look: tool({ inputSchema: z.object({ q: z.string() }), execute: ({ q }) => q }),
    open: writingTool({ description: "Opens", inputSchema: z.object({ title: z.string() }), effect }),
    // @ts-expect-error The input must be the effect's arguments.
    wrong: writingTool({ description: "Opens", inputSchema: z.object({ title: z.number() }), effect }),
  },
});

const team: Team = {
  workers: { writer, critic: modelReviewer(), coordinator: modelCoordinator(), plain: (ctx) => ctx.task.id },
  replan: modelReplanner(),
  judge: modelJudge(),
};
createRuntime(team);
runTeam(team, "A goal", { onPlanReady: (tasks) => tasks.length < 9 });
runTeam(team, "A goal", { onPlanReady: (tasks) => console.log(tasks) });
