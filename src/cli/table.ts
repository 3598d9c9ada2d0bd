import type { Command } from "commander";
import type { Cli } from "./cli.ts";

/** A file in commands/. It adds its arguments, options and action to a command that has its name already. */
export interface CommandModule {
  define(command: Command, cli: Cli): void;
  /** What follows `restitch` in each of the examples in its help. */
  examples: string[];
}

type Entry = [usage: string, summary: string, load: () => Promise<CommandModule>];

/** Every command, in the order of the help. Only the one that is called is loaded. */
// biome-ignore format: one line a command
export const commands: Entry[] = [
  ["run <plan>", "Start a plan and follow it", () => import("./commands/run.ts")],
  ["validate <plan>", "Check a plan without running it", () => import("./commands/validate.ts")],
];
