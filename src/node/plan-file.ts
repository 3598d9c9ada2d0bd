import { dirname, resolve } from "node:path";
import { isRecord } from "../../machines/model/json.ts";
import type { Plan } from "../../machines/model/plan.ts";
import { readDocument } from "./document.ts";
import type { Document, DocumentLimits, ValuePath } from "./source.ts";

/**
 * Reads a plan from a JSON or YAML file, and makes its tasks' `cwd` absolute against the file's folder. The runtime
 * checks the result against the plan's schema when it is started or validated.
 */
export async function readPlan(path: string, limits?: Partial<DocumentLimits>): Promise<Plan> {
  return (await readPlanDocument(path, limits)).value as Plan;
}

/** `readPlan`, with line numbers. */
export async function readPlanDocument(path: string, limits?: Partial<DocumentLimits>): Promise<Document> {
  const document = await readDocument(path, limits, isPlanText);
  if (isRecord(document.value)) anchorTasks(document.value.tasks, path, ["command", "checks", "produces"]);
  return document;
}

/** Reads a patch likewise. An update that names no `cwd` gets none, so that its task keeps its own. */
export async function readPatchDocument(path: string, limits?: Partial<DocumentLimits>): Promise<Document> {
  const document = await readDocument(path, limits, isPatchText);
  if (isRecord(document.value)) {
    anchorTasks(document.value.add, path, ["command", "checks", "produces"]);
    anchorTasks(document.value.update, path, []);
  }
  return document;
}

/** Makes each `cwd` absolute, and gives one to tasks that have any of `fieldsNeedingCwd`. */
function anchorTasks(tasks: unknown, file: string, fieldsNeedingCwd: string[]): void {
  const folder = dirname(resolve(file));
  for (const task of Array.isArray(tasks) ? tasks : []) {
    if (!isRecord(task)) continue;
    if (typeof task.cwd === "string") task.cwd = resolve(folder, task.cwd);
    else if (task.cwd === undefined && fieldsNeedingCwd.some((field) => field in task)) task.cwd = folder;
  }
}

/** Matches paths against dotted patterns, in which `*` is any one key or index. */
function matcher(patterns: string[]): (path: ValuePath) => boolean {
  const split = patterns.map((pattern) => pattern.split("."));
  return (path) =>
    split.some((steps) => steps.length === path.length && steps.every((step, at) => step === "*" || step === path[at]));
}

// The fields that can only hold text. YAML's `007`, `1.10` or `true` is read there as written.
const taskText = [
  ...["id", "title", "description", "assignee", "role", "stage", "goalId", "scope.*", "acceptance.*"],
  ...["dependsOn.*", "forEach", "forEach.from", "forEach.key", "alternatives.*", "hypotheses.*", "review.assignee"],
  ...["command.*", "cwd", "env.*", "checks.*.*", "produces.*", "effect.reconcile.*", "effect.compensate.*"],
];
const textOfTasks = (list: string): string[] => taskText.map((field) => `${list}.*.${field}`);

const isPlanText = matcher(["goal", "facts.*.evidence.*", "facts.*.scope.*", ...textOfTasks("tasks")]);

const isPatchText = matcher([
  ...["reason", "evidence.*", "preserve.*", "invalidate.*", "restartFrom", "remove.*"],
  ...["add", "update"].flatMap(textOfTasks),
]);
