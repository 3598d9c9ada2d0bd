import type { Command } from "commander";
import type { Patch, PlanDiff, Run } from "../../index.ts";
import { readPatchDocument } from "../../node/plan-file.ts";
import type { Cli } from "../cli.ts";
import { locating } from "../errors.ts";
import { change } from "../follow.ts";
import { diffLines } from "../show/changes.ts";

export const examples = ["patch order-12 fix.yaml --dry-run", "patch order-12 fix.yaml"];

const sample = `
A patch:
  baseVersion: 1      # the plan version that \`status\` shows
  reason: The first supplier is closed
  evidence: [ticket-7]
  update: [{ id: search, assignee: otherSupplier }]
  # also: add, remove, invalidate, preserve, restartFrom`;

export function define(command: Command, cli: Cli): void {
  command
    .argument("<run>", "the run's id")
    .argument("<file>", "a patch in JSON or YAML")
    .option("--dry-run", "check it and show the diff, but change nothing")
    .addHelpText("after", sample)
    .action(async (id: string, file: string, { dryRun }: { dryRun?: boolean }) => {
      const document = await readPatchDocument(file, await cli.fileLimits());
      const patch = document.value as Patch;
      const send = (run: Run): Promise<PlanDiff> => locating(file, document, () => run.patch(patch, { dryRun }));
      if (dryRun) {
        const diff = await send(await cli.open(id));
        return cli.out.result(diff, () => ["The patch would apply. Nothing was changed.", ...diffLines(cli.out, diff)]);
      }
      const apply = async (run: Run): Promise<string[]> => {
        const diff = await send(run);
        return [`The plan is now at version ${patch.baseVersion + 1}.`, ...diffLines(cli.out, diff), ""];
      };
      await change(cli, id, apply, { mayRedo: true });
    });
}
