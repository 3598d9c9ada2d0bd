import type { Pool } from "pg";
import { RestitchError } from "../machines/model/errors.ts";
import { postgresStore as open } from "../persistence/postgres/store.ts";
import type { Store } from "../persistence/store.ts";

/**
 * A store in the schema `restitch` of a PostgreSQL database, which many machines may share.
 * It connects on first use. A pool that you pass stays yours to end.
 */
export function postgresStore(urlOrPool: string | Pool): Store {
  // The message leaves out what was given, which may hold a password.
  if (typeof urlOrPool === "string" ? urlOrPool === "" : typeof urlOrPool?.query !== "function") {
    const remedy = "If the URL comes from an environment variable, check that it is set.";
    throw new RestitchError("invalid_argument", `postgresStore takes a postgres:// URL or a Pool of pg. ${remedy}`);
  }
  return open(urlOrPool);
}
