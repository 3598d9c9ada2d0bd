import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { sqliteStore } from "../../src/sqlite.ts";
import { storeContract } from "./contract.ts";

const folder = mkdtempSync(join(tmpdir(), "restitch-sqlite-"));
afterAll(() => rmSync(folder, { recursive: true }));

storeContract(async () => {
  const path = join(folder, crypto.randomUUID(), "new 文件夹", "runs.db");
  return () => sqliteStore(path);
});
