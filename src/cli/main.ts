#!/usr/bin/env node
import { Cli } from "./cli.ts";
import { report } from "./errors.ts";
import { execute } from "./program.ts";

const args = process.argv.slice(2);
const cli = new Cli(args);
let ending: Promise<never> | undefined;

/** Exits even if a worker or the config left a timer or a socket behind. */
function end(error?: unknown): Promise<never> {
  ending ??= (async () => {
    if (error !== undefined) cli.exitCode = report(cli.out, error);
    await cli.close().catch((fault: unknown) => {
      cli.exitCode = report(cli.out, fault);
    });
    await cli.out.flush();
    if (cli.out.loss) {
      cli.exitCode = report(cli.out, cli.out.loss);
      await cli.out.flush();
    }
    return process.exit(cli.exitCode);
  })();
  return ending;
}

process.on("uncaughtException", end);
cli.onUnheededSignal = end;
await execute(cli, args).then(() => end(), end);
