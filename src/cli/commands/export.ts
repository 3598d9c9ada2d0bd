import type { Command } from "commander";
import type { Cli } from "../cli.ts";
import { safeJson } from "../text.ts";

export const examples = ["export order-12 > order-12.json"];

export function define(command: Command, cli: Cli): void {
  command.argument("<run>", "the run's id").action(async (id: string) => {
    const exported = await (await cli.open(id)).export();
    cli.out.result(exported, () => [safeJson(exported)]);
  });
}
