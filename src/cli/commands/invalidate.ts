import type { Command } from "commander";
import type { Run } from "../../index.ts";
import { collect } from "../arguments.ts";
import type { Cli } from "../cli.ts";
import { change } from "../follow.ts";
import { impactLines } from "../show/changes.ts";
import { safe } from "../text.ts";

export const examples = [
  "invalidate order-12 search --dry-run",
  'invalidate order-12 rank --evidence "These are over budget" --diagnose',
];

interface Options {
  dryRun?: boolean;
  evidence?: string[];
  diagnose?: boolean;
}

export function define(command: Command, cli: Cli): void {
  command
    .argument("<run>", "the run's id")
    .argument("<node>", "a task or a fact")
    .option("--dry-run", "only say what rests on the node")
    .option("--evidence <text>", "what is wrong, which the task gets as feedback (repeatable)", collect)
    .option("--diagnose", "look upstream for the root cause first")
    .action(async (id: string, node: string, { dryRun, ...options }: Options) => {
      if (dryRun) {
        const impact = await (await cli.open(id)).impact(node);
        return cli.out.result(impact, () => [
          `If ${safe(node)} changes, an affected task runs again unless its inputs come out the same.`,
          ...impactLines(cli.out, impact),
        ]);
      }
      const apply = async (run: Run): Promise<string[]> => {
        await run.invalidate(node, options);
        return [`Invalidated ${safe(node)}.`];
      };
      await change(cli, id, apply, { mayRedo: true });
    });
}
