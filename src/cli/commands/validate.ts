import type { Command } from "commander";
import { memoryStore } from "../../../persistence/memory.ts";
import { readPlanDocument } from "../../node/plan-file.ts";
import type { Cli } from "../cli.ts";
import { locating } from "../errors.ts";
import { plural, safe } from "../text.ts";

export const examples = ["validate plan.yaml", "validate plan.json --config workers.js"];

export function define(command: Command, cli: Cli): void {
  command.argument("<plan>", "a JSON or YAML file").action(async (file: string) => {
    const document = await readPlanDocument(file, await cli.fileLimits());
    const runtime = await cli.runtime({ options: { store: memoryStore() } });
    const plan = await locating(file, document, () => runtime.validate(document.value));
    const tasks = plan.tasks.length;
    cli.out.result({ valid: true, tasks }, () => [`${safe(file)} is valid: ${plural(tasks, "task")}.`]);
  });
}
