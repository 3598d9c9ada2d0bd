import { mkdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Json, RestitchError, TaskFailure, type WorkerContext } from "../../index.ts";
import type { Agents, Call, Reply } from "./agents.ts";
import { type Charter, charterId, charterOf } from "./charter.ts";
import { CleanRoom, setUp } from "./clean-room.ts";
import { type Role, roleOf, type Settings } from "./config.ts";
import { type Git, slug } from "./git.ts";
import { type Assignment, assignmentOf } from "./plan.ts";
import { commands, type Place } from "./programs.ts";
import { type Draft, makeIgnoredFolder, Worktree } from "./worktree.ts";

/** What all of a team's tasks work with. */
export interface Office {
  settings: Settings;
  repo: Git;
  agents: Agents;
}

/** What one call of a task's worker works with: its role, its worktree and its agents. */
export class Desk {
  readonly office: Office;
  readonly ctx: WorkerContext;
  readonly role: Role;
  readonly assignment: Assignment;
  readonly charter: Charter;
  /** The plan's own constraints. */
  readonly constraints: Record<string, Json>;
  readonly worktree: Worktree;
  readonly place: Place;
  readonly room: CleanRoom;
  #isOpen = false;

  constructor(office: Office, ctx: WorkerContext) {
    const { [charterId]: _, lineageId: __, ...constraints } = ctx.constraints();
    const charter = charterOf(ctx.constraints());
    const assignment = assignmentOf(ctx.task);
    if (!charter || !assignment) {
      const remedy = 'Start the plan with team.start or "restitch team".';
      throw new RestitchError("invalid_plan", `Task "${ctx.task.id}" is not part of a team's run. ${remedy}`);
    }
    const home = `${slug(ctx.run.id)}-${ctx.run.key.slice(0, 6)}/${slug(ctx.task.id)}`;
    this.office = office;
    this.ctx = ctx;
    this.role = roleOf(office.settings, ctx.task.assignee ?? "");
    this.assignment = assignment;
    this.charter = charter;
    this.constraints = constraints;
    const worktreeAt = (name: string): Worktree =>
      new Worktree(office.repo, join(office.settings.worktrees, name), `refs/restitch/${name}`);
    this.worktree = worktreeAt(home);
    this.place = { cwd: this.worktree.path, signal: ctx.signal, exclusive: `team/${ctx.run.key}/${ctx.task.id}` };
    // No slug holds a dot, so this is no other task's name.
    this.room = new CleanRoom(office.settings, worktreeAt(`${home}.clean`), this.place);
  }

  get checks(): Record<string, string[]> {
    const own = this.assignment.checks.map((argv, at) => [`task check ${at + 1}`, argv]);
    return { ...this.office.settings.checks, ...Object.fromEntries(own) };
  }

  /** The commit that the team's branch is at. */
  tip(): Promise<string> {
    return this.office.repo.run("rev-parse", "--verify", `refs/heads/${this.charter.branch}`);
  }

  /** Puts a commit's files in the worktree. With `resume`, edits that a turn left on that commit stay. */
  async sitAt(commit: string, { resume = false } = {}): Promise<void> {
    const { worktree, place } = this;
    const { settings } = this.office;
    place.signal.throwIfAborted();
    if (this.#isOpen) return worktree.checkout(commit);

    // An agent may have outlived the process that started it.
    await commands.stop(place.exclusive);
    await makeIgnoredFolder(settings.worktrees);
    await worktree.open(commit);
    const isResumed = resume && (await worktree.isAt(commit)) && !(await worktree.isCleanAt(commit));
    if (!isResumed) await worktree.checkout(commit);
    const issues = await setUp(settings, place);
    if (issues.length > 0) throw new TaskFailure("transient", issues.join("\n"));
    if (!isResumed) await worktree.checkout(commit);
    this.#isOpen = true;
  }

  async ask(role: Role, purpose: Call["purpose"], prompt: string, place = this.place): Promise<Reply> {
    const { ctx } = this;
    const shared = dirname(this.noteFile(ctx.task.id));
    await makeIgnoredFolder(this.office.settings.folder);
    await mkdir(shared, { recursive: true });
    const onLine = (line: string): void => ctx.progress({ role: role.name, purpose, line: line.slice(0, 500) });
    const call = { ...place, purpose, task: ctx.task.id, prompt, shared, spend: ctx.spend, onLine };
    return this.office.agents.call(role, call);
  }

  /** Asks for a judgement of a draft. Without one, or if the agent touched a file, the evidence has failed. */
  async consult(role: Role, purpose: "review" | "repair", prompt: string, draft: Draft): Promise<string> {
    const { room } = this;
    const shown = await room.exhibit(draft);
    const { text } = await this.ask(role, purpose, prompt, room.place).catch((error: unknown) => {
      throw error instanceof TaskFailure && error.kind === "rejected"
        ? new TaskFailure("unproven", error.message)
        : error;
    });
    if (await room.worktree.isCleanAt(shown)) return text;
    throw new TaskFailure(
      "unproven",
      `The ${role.name} agent changed files during a read-only ${purpose}, which is void.`,
    );
  }

  noteFile(task: string): string {
    return join(this.office.settings.folder, slug(this.ctx.run.id), "notes", `${slug(task)}.md`);
  }

  /** The files that exist and hold something, each under its label. */
  async read(files: [label: string, path: string][]): Promise<[string, string][]> {
    const texts = await Promise.all(files.map(([, path]) => readFile(path, "utf8").catch(() => "")));
    return files.flatMap(([label], at): [string, string][] => (texts[at] ? [[label, texts[at]]] : []));
  }
}
