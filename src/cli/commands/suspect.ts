import type { Command } from "commander";
import type { Run } from "../../index.ts";
import type { Cli } from "../cli.ts";
import { change } from "../follow.ts";
import { safe } from "../text.ts";

export const examples = ["suspect order-12 search"];

export function define(command: Command, cli: Cli): void {
  command
    .argument("<run>", "the run's id")
    .argument("<node>", "a verified task or fact; one without checks is refreshed")
    .action(async (id: string, node: string) => {
      const apply = async (run: Run): Promise<string[]> => {
        await run.suspect(node);
        return [`Holding ${safe(node)} back until it is checked again.`];
      };
      await change(cli, id, apply, { mayRedo: true });
    });
}
