import type { Run, RunResult } from "../index.ts";
import type { Cli } from "./cli.ts";
import { safe } from "./text.ts";

const exitCodes = { completed: 0, partial: 1, failed: 1, cancelled: 1, waiting: 3, running: 3 };

/** Shows a run until it settles, prints its result and sets the exit code. */
export async function follow(cli: Cli, run: Run): Promise<RunResult> {
  const result = await run.settled();
  cli.out.result(result, () => [`Run ${safe(run.id)}: ${result.status}`]);
  cli.exitCode = exitCodes[result.status];
  return result;
}
