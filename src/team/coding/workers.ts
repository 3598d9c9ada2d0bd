import { defineWorker, type Verdict, type Worker } from "../../index.ts";
import { type Accepted, Attempt } from "./attempt.ts";
import { charterId } from "./charter.ts";
import { Desk, type Office } from "./desk.ts";
import { mergeEffect } from "./merge.ts";

/** A worker for each role, and the one that hands the runtime each task's review. */
export function workersOf(office: Office): Record<string, Worker> {
  const merge = mergeEffect(office.repo);
  const member = defineWorker({
    effects: [merge],
    run: (ctx) => new Attempt(new Desk(office, ctx), merge).run(),
    verify: async ({ branch, commit }) =>
      (await office.repo.contains(`refs/heads/${branch}`, commit)) || `The commit ${commit} is not on ${branch}.`,
  });
  // The review has to precede the merge, so it happens inside the attempt. This makes it the task's verdict too.
  const signOff: Worker = ({ review }): Verdict => {
    const found = (review?.output as Partial<Accepted> | null | undefined)?.review;
    return found ? { pass: found.pass, issues: found.issues } : { pass: false, issues: ["No agent has reviewed it."] };
  };
  return Object.fromEntries([...[...office.settings.roles.keys()].map((role) => [role, member]), [charterId, signOff]]);
}
