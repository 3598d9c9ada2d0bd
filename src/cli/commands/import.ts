import type { Command } from "commander";
import { messageOf, RestitchError } from "../../../machines/model/errors.ts";
import { readDocument } from "../../node/document.ts";
import { holdsId } from "../../team/coding/import-outline.ts";
import { importPlan } from "../../team/coding/import-plan.ts";
import type { Cli } from "../cli.ts";
import { usageError } from "../errors.ts";
import { save } from "../save.ts";
import { plural, safe } from "../text.ts";

export const examples = ["import .agents/plan.json --out plan.json", "import .agents/plan.json --json"];

export function define(command: Command, cli: Cli): void {
  command
    .argument("<file>", "an oh-my-agent plan, as JSON or YAML")
    .option("-o, --out <file>", "write the plan to a new file")
    .action(async (file: string, { out }: { out?: string }) => {
      const { plan, report } = importFrom(file, (await readDocument(file, await cli.fileLimits(), holdsId)).value);
      if (out !== undefined) {
        await save(out, `${JSON.stringify(plan, null, 2)}\n`, { replace: false }).catch(
          (error: NodeJS.ErrnoException) => {
            throw usageError(
              `${out} ${error.code === "EEXIST" ? "exists" : `cannot be written (${messageOf(error)})`}. Name another file.`,
            );
          },
        );
      }
      const edges = plan.tasks.reduce((sum, task) => sum + (task.dependsOn?.length ?? 0), 0);
      const where = out === undefined ? "Add --out FILE or --json to get the plan." : `The plan is in ${safe(out)}.`;
      cli.out.result(plan, () => [
        `Imported ${plural(plan.tasks.length, "task")} and ${plural(edges, "edge")}. ${where}`,
      ]);
      if (report.length > 0) cli.out.advise("Not carried over, or assumed:");
      for (const line of report) cli.out.advise(`  ${safe(line)}`);
    });
}

function importFrom(file: string, document: unknown): ReturnType<typeof importPlan> {
  try {
    return importPlan(document);
  } catch (cause) {
    if (!(cause instanceof RestitchError)) throw cause;
    throw new RestitchError(cause.code, `${file}: ${cause.message}`, { cause });
  }
}
