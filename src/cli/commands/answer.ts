import type { Command } from "commander";
import { parseTyped } from "../arguments.ts";
import type { Cli } from "../cli.ts";
import { change } from "../follow.ts";
import { preview, safe } from "../text.ts";

export const examples = ["answer order-12 refund/approve true", `answer order-12 city '"Oslo"'`];

export function define(command: Command, cli: Cli): void {
  command
    .argument("<run>", "the run's id")
    .argument("<question>", "the question's id, which `status` shows")
    .argument("<json>", "the answer")
    .action(async (id: string, question: string, json: string) => {
      const value = parseTyped(json, "The answer");
      await change(cli, id, async (run) => {
        await run.answer(question, value);
        return [`Answered ${safe(question)} with ${preview(value)}.`];
      });
    });
}
