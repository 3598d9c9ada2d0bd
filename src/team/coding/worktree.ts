import { existsSync } from "node:fs";
import { mkdir, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Git, plainDiff } from "./git.ts";
import { fenceAround } from "./programs.ts";

/** A task's work so far: one commit on top of the team's branch as it was at `base`. Without a change, they are equal. */
export interface Draft {
  base: string;
  commit: string;
}

/** Git reads every worktree's records when it adds or removes one, and fails on one that is half written. */
let administering: Promise<unknown> = Promise.resolve();
function inTurn<T>(action: () => Promise<T>): Promise<T> {
  const result = administering.then(action);
  administering = result.catch(() => {});
  return result;
}

/** Makes a folder that git does not see. */
export async function makeIgnoredFolder(folder: string): Promise<void> {
  const isNew = (await mkdir(folder, { recursive: true })) !== undefined;
  if (isNew) await writeFile(join(folder, ".gitignore"), "*\n");
}

/** A checkout of one task's own. Any draft can be put back in it, so a step can run again after a crash. */
export class Worktree {
  readonly path: string;
  readonly #repo: Git;
  readonly #git: Git;
  readonly #refs: string;

  /** Whatever is saved is kept under the ref prefix `refs`. */
  constructor(repo: Git, path: string, refs: string) {
    this.path = path;
    this.#repo = repo;
    this.#git = new Git(path, fenceAround(path));
    this.#refs = refs;
  }

  /** Makes the worktree unless a sound one is there. No program may be at work in it. */
  async open(commit: string): Promise<void> {
    const found = existsSync(this.path) ? await this.#git.try("rev-parse", "--absolute-git-dir") : undefined;
    if (found?.ok && (await this.#git.commitAt("HEAD"))) {
      for (const lock of ["index.lock", "HEAD.lock"]) await rm(join(found.stdout.trim(), lock), { force: true });
      return;
    }
    if (found) await rename(this.path, `${this.path}.broken-${Date.now()}`);
    // Forced twice, since one that a crash cut short is still registered and locked.
    await inTurn(() => this.#repo.run("worktree", "add", "--force", "--force", "--detach", this.path, commit));
  }

  async isAt(commit: string): Promise<boolean> {
    return (await this.#git.commitAt("HEAD")) === commit;
  }

  async isCleanAt(commit: string): Promise<boolean> {
    return (await this.isAt(commit)) && (await this.#git.run("status", "--porcelain", "--untracked-files=all")) === "";
  }

  /** Puts a commit's files in place. What they replace stays in the reflog of the ref `set-aside`. */
  async checkout(commit: string): Promise<void> {
    if (await this.isCleanAt(commit)) return;
    await this.save(await this.#git.run("rev-parse", "HEAD"), "Set aside", "set-aside");
    await this.#git.run("checkout", "--quiet", "--force", "--detach", commit);
  }

  /** Puts a commit's own files back, and leaves the others, such as a build's. */
  async revertTracked(commit: string): Promise<void> {
    await this.#git.run("checkout", "--quiet", "--force", "--detach", commit);
  }

  /** Makes a draft of all that differs from `base`, whether the agent committed it, staged it or left it untracked. */
  async save(base: string, message: string, ref: string): Promise<Draft> {
    await this.#git.run("add", "--all");
    const tree = await this.#git.run("write-tree");
    const isSame = tree === (await this.#git.run("rev-parse", `${base}^{tree}`));
    const commit = isSame ? base : await this.#git.run("commit-tree", tree, "-p", base, "-m", message);
    await this.#git.run("update-ref", "--create-reflog", `${this.#refs}/${ref}`, commit);
    // An agent may have checked out a branch, which must not move.
    await this.#git.run("update-ref", "--no-deref", "HEAD", commit);
    return { base, commit };
  }

  /** Carries a draft onto a newer commit. The files that conflict keep their markers. */
  async rebase(draft: Draft, onto: string, message: string, ref: string): Promise<Draft & { conflicts: string[] }> {
    await this.checkout(onto);
    if (draft.commit === draft.base) return { base: onto, commit: onto, conflicts: [] };
    const picked = await this.#git.try("cherry-pick", "--no-commit", draft.commit);
    const conflicts = await this.#git.paths("diff", "--name-only", "--diff-filter=U", "-z");
    if (!picked.ok && conflicts.length === 0) await this.#git.run("cherry-pick", "--no-commit", draft.commit);
    return { ...(await this.save(onto, message, ref)), conflicts };
  }

  /** Puts some of a draft's files back as they were at its base, and gives the commit of that. */
  async undo({ base, commit }: Draft, files: string[]): Promise<string> {
    const paths = files.map((file) => `:(literal)${file}`);
    await this.#git.run("restore", `--source=${base}`, "--staged", "--worktree", "--", ...paths);
    return (await this.save(commit, "For review", "review")).commit;
  }

  changedFiles({ base, commit }: Draft): Promise<string[]> {
    return this.#repo.paths(...plainDiff, "--name-only", "-z", base, commit);
  }

  /** Removes the worktree. Anything unsaved in it is set aside first. */
  async remove(): Promise<void> {
    if (!existsSync(this.path)) return;
    const head = await this.#git.run("rev-parse", "HEAD");
    await this.checkout(head);
    await this.discard();
  }

  /** Removes the worktree with all that is in it, whatever state it is in. */
  async discard(): Promise<void> {
    if (!existsSync(this.path)) return;
    await rm(this.path, { recursive: true, force: true, maxRetries: 3 });
    await inTurn(async () => {
      // It fails for a folder that a crash left before git had registered it.
      await this.#repo.try("worktree", "remove", "--force", "--force", this.path);
      // It fails while another task still has its worktree there.
      await rmdir(dirname(this.path)).catch(() => {});
    });
  }
}
