import { spawnSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { formatVersion } from "../../machines/model/format.ts";
import { Connection } from "../../persistence/sqlite/driver.ts";
import { createRuntime, replay } from "../../src/index.ts";
import { sqliteStore } from "../../src/sqlite.ts";
import { approve, plan, shop } from "./shop.ts";

// Users hold runs like these. When a test here fails, migrate the runs as they are opened: never make them anew.

const root = fileURLToPath(new URL("../..", import.meta.url));
const formats = Array.from({ length: formatVersion }, (_, index) => index + 1);
const folderOf = (format) => join(root, `test/fixtures/format-${format}`);
const filesOf = (format) => readdirSync(folderOf(format)).map((name) => readFileSync(join(folderOf(format), name)));
const standing = (charges) => charges.filter(({ refunded }) => !refunded).map(({ amount }) => amount);
const sources = ["SQLite", "SQLite without its snapshots", "an export"];

describe.each(formats.flatMap((format) => sources.map((source) => [format, source])))(
  "format %i, %s",
  (format, source) => {
    /** Opens a copy of a stored run, beside the service as it was then. */
    async function open(id, effect = {}) {
      const read = (kind) => JSON.parse(readFileSync(join(folderOf(format), `${id}.${kind}.json`), "utf8"));
      const [exported, seen] = [read("export"), read("seen")];
      const scratch = mkdtempSync(join(tmpdir(), "restitch-stored-"));
      const path = join(scratch, "runs.db");
      if (source !== "an export") copyFileSync(join(folderOf(format), "runs.db"), path);
      if (source === "SQLite without its snapshots") {
        const db = new Connection(path);
        db.exec("DELETE FROM snapshots");
        db.close();
      }
      const { calls, options } = shop(seen.charges, effect);
      const store = sqliteStore(path);
      const errors = [];
      const runtime = createRuntime({ ...options, store, onError: (error) => errors.push(error) });
      onTestFinished(async () => {
        await runtime.close();
        rmSync(scratch, { recursive: true, force: true });
        expect(errors).toEqual([]);
      });
      expect((await store.readSnapshot(id)).length > 0).toBe(source === "SQLite");
      const run = await (source === "an export" ? runtime.import(exported) : runtime.open(id));
      return { runtime, run, exported, seen, calls, charges: seen.charges };
    }

    test.each([
      ["finished", "completed"],
      ["waiting", "waiting"],
      ["unknown-write", "running"],
    ])("the run %s reads as it did when it was stored", async (id, status) => {
      const { runtime, run, exported, seen, calls } = await open(id);
      expect((await runtime.list({ status })).runs).toMatchObject([{ id, goal: plan.goal }]);
      expect(await run.result()).toMatchObject({ ...seen.result, status });
      expect(await run.plan()).toEqual(seen.plan);
      for (const explanation of seen.explanations) {
        // Wording is free to change.
        const { summary, causes, ...facts } = explanation;
        expect(await run.explain(explanation.id)).toMatchObject(facts);
      }
      const now = await run.export();
      if (format === formatVersion) expect(now.events.slice(0, exported.events.length)).toEqual(exported.events);
      expect(replay(now.events)).toEqual(await run.result());
      // A snapshot that today's charts misread would part from what the journal alone gives.
      const fromJournal = createRuntime();
      if (id !== "unknown-write")
        expect((await (await fromJournal.import(now)).export()).snapshot).toEqual(now.snapshot);
      await fromJournal.close();
      expect(calls).toEqual([]);
    });

    test("the finished run repeats nothing, and a correction undoes its write and keeps the rest", async () => {
      const { runtime, calls, charges } = await open("finished");
      const run = await runtime.start(plan, { id: "finished" });
      expect(await run.settled()).toMatchObject({
        status: "completed",
        planVersion: 2,
        outputs: { total: 90, wrap: "red" },
      });
      await run.invalidate("total");
      expect((await run.settled()).status).toBe("completed");
      expect([calls.splice(0), standing(charges)]).toEqual([["total"], [90]]);

      await run.correct("discount", 25);
      await approve(run);
      const thank = `Receipt 3 for ${plan.facts.customer.value}`;
      expect(await run.settled()).toMatchObject({ status: "completed", outputs: { thank } });
      expect(calls).toEqual(["total", "approve", "step", "pay", "compensate", "execute", "thank"]);
      expect(standing(charges)).toEqual([75]);
      expect(new Set(charges.map(({ key }) => key)).size).toBe(3);
    });

    test("the waiting run takes the answer to its stored question, and keeps its step", async () => {
      const { run, seen, calls, charges } = await open("waiting");
      const [{ id, prompt }] = seen.result.questions;
      expect(prompt).toBe("Charge 100?");
      await expect(run.answer(id, "yes")).rejects.toMatchObject({ code: "invalid_value" });
      await run.answer(id, true);
      expect(await run.settled()).toMatchObject({ status: "completed", questions: [] });
      expect([calls, standing(charges)]).toEqual([["approve", "pay", "execute", "thank"], [100]]);
    });

    test("the unknown write is found under its stored key, and is not sent again", async () => {
      const { runtime, calls, charges } = await open("unknown-write");
      const result = await (await runtime.restore("unknown-write")).settled();
      expect(result).toMatchObject({ status: "completed", effects: [{ status: "done", receipt: { number: 1 } }] });
      expect([calls, standing(charges)]).toEqual([["reconcile", "pay", "thank"], [100]]);
    });

    test("the unknown write waits for a person if the service cannot be asked", async () => {
      const { runtime, calls, charges } = await open("unknown-write", { reconcile: undefined });
      const run = await runtime.restore("unknown-write");
      const { status, effects } = await run.settled();
      expect([status, effects]).toMatchObject(["waiting", [{ status: "needsPerson" }]]);
      await run.resolveEffect(effects[0].id, { outcome: "done", receipt: { number: 1 } });
      expect((await run.settled()).status).toBe("completed");
      expect([calls, standing(charges)]).toEqual([["pay", "thank"], [100]]);
    });
  },
);

test.each(formats)("the files of format %i name no folder and no process", (format) => {
  const text = Buffer.concat(filesOf(format)).toString("latin1");
  expect(text).toContain("Sell a basket");
  expect(text.match(/(?<![\w:/])\/[a-z]+\/[\w.-]+|[A-Z]:\\\\\w|[0-9a-f]{32}:\d+:/g)).toBeNull();
});

test("the script does not replace stored runs unless it is forced to", () => {
  const before = filesOf(formatVersion);
  const args = ["--import", "tsx", "scripts/store-runs.ts"];
  const { status, stderr } = spawnSync(process.execPath, args, { cwd: root, encoding: "utf8" });
  expect([status, stderr]).toEqual([1, expect.stringContaining("--force")]);
  expect(Buffer.concat(filesOf(formatVersion)).equals(Buffer.concat(before))).toBe(true);
});
