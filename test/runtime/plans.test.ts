import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { setup } from "../support/harness.ts";

const root = new URL("../../../shared/plans/", import.meta.url);
const isPresent = existsSync(root);
const plansIn = (folder) =>
  isPresent
    ? readdirSync(new URL(folder, root)).flatMap((name) => (name.endsWith(".json") ? [`${folder}/${name}`] : []))
    : ["none"];
const digest = ({ task, inputs }) =>
  createHash("sha256")
    .update(JSON.stringify([task.id, inputs]))
    .digest("hex");

async function finished(path) {
  const plan = JSON.parse(readFileSync(new URL(path, root), "utf8"));
  const harness = setup({
    workers: Object.fromEntries(plan.tasks.map(({ assignee = "default" }) => [assignee, digest])),
  });
  return { plan, ran: harness.ran, ...(await harness.finish(plan)) };
}

function descendants({ tasks }, id) {
  const found = new Set([id]);
  for (const each of found) for (const task of tasks) if (task.dependsOn?.includes(each)) found.add(task.id);
  return [...found].slice(1).sort();
}

describe.skipIf(!isPresent)("plans from other tools", () => {
  test.each([...plansIn("traces"), ...plansIn("open-multi-agent")])(
    "%s runs unedited, each task once",
    async (path) => {
      const { plan, result, first } = await finished(path);
      expect([result.status, first]).toEqual(["completed", plan.tasks.map(({ id }) => id).sort()]);
    },
  );

  test.each(plansIn("traces"))(
    "in %s, correcting any one task reruns exactly its descendants",
    { timeout: 300_000 },
    async (path) => {
      const { plan, run, ran } = await finished(path);
      // A corrected task is pinned, so each goes before its descendants.
      const order = plan.tasks.map(({ id }) => [id, descendants(plan, id)]).sort((a, b) => b[1].length - a[1].length);
      for (const [id, below] of order) {
        expect((await run.impact(id)).affected.sort()).toEqual(below);
        await run.correct(id, "corrected");
        expect([(await run.settled()).status, ran()], id).toEqual(["completed", below]);
      }
    },
  );
});
