import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export const PATH = (process.env.PATH ?? "").split(delimiter);

/** The first of the programs that is installed. With RESTITCH_REQUIRE_SERVICES=1, having none is a failure. */
export function findProgram(names: string[], folders: string[], setting: string): string | undefined {
  const chosen = process.env[setting];
  const candidates = chosen ? [chosen] : folders.flatMap((folder) => names.map((name) => join(folder, name)));
  const found = candidates.find((path) => existsSync(path));
  if (!found && process.env.RESTITCH_REQUIRE_SERVICES === "1") {
    throw new Error(`${names[0]} is required but was not found. Install it, or set ${setting} to its path.`);
  }
  return found;
}
