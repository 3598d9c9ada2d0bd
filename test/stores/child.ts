// A process that opens a store and makes the calls that its parent sends.
import { loadDriver } from "../../persistence/sqlite/driver.ts";
import { postgresStore } from "../../src/postgres.ts";
import { sqliteStore } from "../../src/sqlite.ts";
import { batch, entries } from "./samples.ts";

const address = process.argv[2];
const store = address.startsWith("postgres:") ? postgresStore(address) : sqliteStore(address);
const extras = {
  watch: () => void store.watch(() => {}),
  async commitForever(lease) {
    for (let seq = 2; seq < 1e6; seq += 2) await store.commit(lease, batch({ entries: entries(seq, seq + 1) }));
  },
  /** Root may write to any file. */
  leaveRoot() {
    loadDriver();
    if (process.getuid() === 0) process.setuid("nobody");
  },
};

process.on("message", async ({ method, args }) => {
  try {
    process.send({ value: await (extras[method] ?? store[method])(...args) });
  } catch ({ code, message }) {
    process.send({ error: { code, message } });
  }
});
process.send({ pid: process.pid });
