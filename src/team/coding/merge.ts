import { defineEffect, type RunResult, TaskFailure } from "../../index.ts";
import type { Git } from "./git.ts";
import type { Draft } from "./worktree.ts";

export type Merge = Draft & { branch: string };

/** Moves the team's branch from a draft's base to the draft. If the branch has moved on, it is refused. */
export const mergeEffect = (repo: Git) =>
  defineEffect({
    name: "restitch.merge",
    key: ({ commit }: Merge) => commit,
    async execute({ branch, base, commit }) {
      const ref = `refs/heads/${branch}`;
      const worktrees = await repo.run("worktree", "list", "--porcelain");
      if (worktrees.split("\n").includes(`branch ${ref}`) && !(await repo.contains(ref, commit))) {
        const remedy = "Switch that checkout to another branch, then start a new run in this lineage.";
        throw new TaskFailure("refused", `${branch} is checked out, so it cannot be moved. ${remedy}`);
      }
      const { ok, stderr } = await repo.try("update-ref", "-m", "restitch: merge", ref, commit, base);
      if (ok || (await repo.contains(ref, commit))) return { branch, commit };
      throw new TaskFailure("refused", `${branch} was not moved: ${stderr.trim()}`);
    },
    reconcile: async ({ branch, commit }) =>
      (await repo.contains(`refs/heads/${branch}`, commit))
        ? { outcome: "done", receipt: { branch, commit } }
        : { outcome: "absent" },
    // The update compares and swaps, so a late or repeated one does no harm.
    idempotent: true,
    settleMs: 0,
    // Later work builds on a merge, so a task that is redone adds a commit rather than taking one back.
    onChange: "keep",
    afterRepair: true,
  });

export interface Delivery {
  /** Whether the branch that the user started from now holds the team's work. */
  delivered: boolean;
  message: string;
}

/** A merge is never taken back, so the branch may hold the commit of a task that was invalidated and not accepted again. */
export function withheld({ effects, tasks }: RunResult, branch: string): Delivery | undefined {
  const merged = new Set(effects.filter(({ receipt }) => receipt !== undefined).map(({ task }) => task));
  const stale = [...merged].filter((task) => tasks[task]?.status !== "verified");
  if (stale.length === 0) return undefined;
  const message = `${branch} holds work that is no longer accepted, by ${stale.join(", ")}. Look at it before you merge the branch.`;
  return { delivered: false, message };
}

/** Fast-forwards the user's checkout to the team's branch. Git refuses that wherever it would touch unsaved work. */
export async function deliver(repo: Git, branch: string, target: string | undefined): Promise<Delivery> {
  const ref = `refs/heads/${branch}`;
  const left = (why: string): Delivery => ({
    delivered: false,
    message: `The accepted work is on ${branch}. ${why} Take it with "git merge ${branch}".`,
  });
  if (target === undefined) return left("No branch was checked out at the start.");
  const name = target.replace("refs/heads/", "");
  const done = { delivered: true, message: `The accepted work is merged into ${name}.` };
  if (await repo.contains(target, ref)) return done;
  if ((await repo.currentBranch()) !== target) return left(`${name} is no longer checked out.`);
  if (!(await repo.contains(ref, target))) return left(`${name} has new commits, which it was not checked against.`);
  const { ok, stderr } = await repo.try("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", ref);
  if (ok) return done;
  const files = stderr.match(/(?<=^\t).+/gm);
  return left(files ? `It would overwrite your uncommitted ${files.join(", ")}.` : `git said: ${stderr.trim()}`);
}
