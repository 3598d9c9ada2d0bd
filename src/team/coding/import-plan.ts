import { createRuntime, type Json, type Plan, RestitchError, type Task } from "../../index.ts";
import { Fields, listOf, textsOf } from "./fields.ts";
import { entriesOf, type Found, idsOf, names, outlineOf } from "./import-outline.ts";
import { objectOf, printed } from "./json-in-text.ts";
import { commands } from "./programs.ts";
import { leavesRepository } from "./scope.ts";

export interface Imported {
  plan: Plan;
  /** What could not be carried over, or had to be assumed. */
  report: string[];
}

const roleAliases = new Map(
  Object.entries({ database: "db", infra: "tf-infra", terraform: "tf-infra", test: "qa", documentation: "docs" }),
);
const tiers = ["critical", "high", "normal", "low"] as const;

const refuse = (message: string): RestitchError => new RestitchError("invalid_plan", message);

/** Turns an oh-my-agent plan into a Restitch plan, under any of the spellings and nestings that real ones use. */
export function importPlan(document: unknown): Imported {
  const dropped = new Map<string, string[]>();
  const note = (what: string, where = ""): void => void dropped.set(what, [...(dropped.get(what) ?? []), where]);
  const top = new Fields(Array.isArray(document) ? { tasks: document } : objectOf(document));
  const { found, containers } = outlineOf(top);
  if (found.length === 0) throw refuse('The plan has no tasks. List them under "tasks", at the top or in "phases".');
  if (found.every(({ fields }) => isBlank(fields)))
    throw refuse("This is the blank plan template: no task has a title or a description. Fill it in first.");

  const firstTier = found.some(({ fields }) => printed(fields.peek(...names.priority)) === "0") ? 0 : 1;
  const entries = found.map((each, at) => ({ ...each, task: taskOf(each, at, firstTier, note) }));
  const tasks = entries.map(({ task }) => task);
  const link = linker(entries);
  const idOf = new Map(entries.map(({ fields, task }) => [fields, task.id]));
  for (const { fields, task, after, subtasks } of entries) {
    for (const id of [...after, ...subtasks.flatMap((subtask) => idOf.get(subtask.fields) ?? [])]) link(task.id, id);
    for (const id of fields.all(...names.dependencies).flatMap(idsOf)) link(task.id, id);
    for (const id of fields.all("blocks").flatMap(idsOf)) link(id, task.id);
    for (const name of fields.rest()) note(`The task field "${name}" has no counterpart`, task.id);
  }
  for (const edges of containers.flatMap((each) => each.all("dependencies", "dependencyGraph", "edges"))) {
    if (!linkAll(edges, tasks, link))
      note('The plan\'s "dependencies" are not all between its tasks, and were left out');
  }

  const first = (...spellings: string[]): string | undefined =>
    containers.map((each) => each.text(...spellings)).find(Boolean);
  const heading = first("goal", "objective", "title", "projectName", "feature", "name", "skill");
  const goal = [heading, top.text("description", "summary")].filter(Boolean).join(": ");
  const lineageId = first("lineageId");
  const constraints: Record<string, Json> = lineageId === undefined ? {} : { lineageId };
  // What every agent should know is kept as constraints, which their prompts show.
  for (const name of ["designDoc", "techStack", "architectureDecisions", "apiContracts", "dataModels", "constraints"]) {
    const [value] = containers.flatMap((each) => each.all(name));
    if (value !== undefined) constraints[name] = value as Json;
  }
  top.all("version");
  for (const name of containers.flatMap((each) => each.rest())) note(`The plan field "${name}" has no counterpart`);

  const plan: Plan = {
    version: 1,
    ...(goal && { goal }),
    ...(Object.keys(constraints).length > 0 && { constraints }),
    tasks,
  };
  const workers = Object.fromEntries(tasks.map(({ assignee = "" }) => [assignee, () => null]));
  const report = [...dropped].map(([what, ids]) => (ids[0] ? `${what} (${ids.join(", ")}).` : `${what}.`));
  return { plan: createRuntime({ workers, commands }).validate(JSON.parse(JSON.stringify(plan))), report };
}

const isBlank = (fields: Fields): boolean =>
  fields.peek(...names.title, "description") === undefined &&
  (fields.peek(...names.role) === undefined || printed(fields.peek(...names.role)).includes("|"));

const isCommand = (value: unknown): value is unknown[] =>
  Array.isArray(value) && value.length > 0 && value.every((argument) => typeof argument !== "object");

function taskOf(
  { fields, key, groups }: Found,
  at: number,
  firstTier: number,
  note: (what: string, id: string) => void,
): Task {
  const id = fields.text(...names.id) ?? key ?? `task-${at + 1}`;
  const [named, ...others] = fields.all(...names.role).flatMap((value) => textsOf(value));
  if (named?.includes("|")) throw refuse(`Task "${id}" still has the template's list of agents. Choose one.`);
  if (named === undefined) note('No agent is named, so "backend" is assumed', id);
  if (others.length > 0) note("Only the first of several agents is kept", id);
  const role = (named ?? "backend")
    .toLowerCase()
    .replace(/^oma-|[-_ ](agent|engineer|developer|reviewer|planner|investigator)$/g, "");

  const tier = fields.text(...names.priority);
  const priority = tier === undefined ? undefined : priorityOf(tier, firstTier);
  if (tier !== undefined && !priority) note(`The priority "${tier}" is not known`, id);

  const listed = fields.all(...names.paths).flatMap((value) => textsOf(value, ["path", "file"]));
  const expected = fields
    .all("artifactsExpected", "artifacts", "outputs")
    .flatMap((value) => textsOf(value, ["path", "file"]));
  const isPath = (text: string): boolean => !/\s/.test(text) && !leavesRepository(text);
  const owned = listed.map((text) => text.replace(/\s+\(.*\)$/, ""));
  const paths = owned.some(isPath) ? [...new Set([...owned, ...expected].filter(isPath))] : undefined;
  for (const text of owned.filter((each) => !isPath(each)))
    note(`The scope "${text}" is no path in the repository`, id);
  if (!paths) note("No paths are given, so the task may change any file", id);

  const acceptance = fields.all(...names.acceptance).flatMap((value) => textsOf(value));
  const description = [
    ...fields.all("description", "details", "prompt", "instructions", "steps").flatMap((value) => textsOf(value)),
  ];
  if (expected.length > 0) description.push(`Expected outputs: ${expected.join(", ")}`);
  const checks = fields
    .all("requiredChecks", "checks")
    .flatMap(listOf)
    .flatMap((check) => {
      const { command = check, cwd = "." } = objectOf(check);
      if (isCommand(command) && cwd === ".") return [command.map(printed)];
      note("A check is left out, as it is no list of arguments to run at the repository's root", id);
      return [];
    });
  const own = objectOf(fields.peek("metadata"));
  return {
    id,
    title: fields.text(...names.title),
    description: description.join("\n") || undefined,
    assignee: roleAliases.get(role) ?? role,
    priority,
    stage: groups[0] ?? fields.text("phase", "stage"),
    goalId: fields.text("goalId"),
    acceptance: acceptance.length > 0 ? acceptance : undefined,
    checks: checks.length > 0 ? checks : undefined,
    metadata: (paths ?? own.paths) ? { paths: paths ?? textsOf(own.paths) } : undefined,
  };
}

/** "P0" is always the first tier. Plain numbers count from 0 only in a plan that uses 0. */
function priorityOf(tier: string, firstTier: number): Task["priority"] {
  const [, p, digits] = /^(?:(p)|tier)?[-_ ]?(\d+)/i.exec(tier) ?? [];
  if (digits !== undefined) return tiers[Math.min(3, Math.max(0, Number(digits) - (p ? 0 : firstTier)))];
  const word = tier.toLowerCase().replace("medium", "normal").replace("urgent", "critical");
  return tiers.find((each) => each === word);
}

type Link = (task: string, dependency: string) => void;

/** An edge may write `T1` as `t1` or `1`, or name a whole phase. One that fits nothing is kept for validation to name. */
function linker(entries: (Found & { task: Task })[]): Link {
  const tasks = entries.map(({ task }) => task);
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const bare = (id: string): string => id.toLowerCase().replace(/^(task|t|#)[-_ ]?(?=\d)/, "");
  const find = (id: string): Task | undefined => {
    const near = byId.has(id)
      ? [byId.get(id)]
      : tasks.filter((task) => bare(task.id) === bare(id) || task.title === id);
    return near.length === 1 ? near[0] : undefined;
  };
  return (id, dependency) => {
    const task = find(id);
    if (!task) throw refuse(`"${id}" is said to wait for "${dependency}", but is not in the plan. Correct the id.`);
    const phase = byId.has(dependency) ? [] : entries.filter(({ groups }) => groups.includes(dependency));
    const isPhase = phase.length > 0 && !phase.some((entry) => entry.task === task);
    const ids = isPhase ? phase.map((entry) => entry.task.id) : [find(dependency)?.id ?? dependency];
    task.dependsOn = [...new Set([...(task.dependsOn ?? []), ...ids])];
  };
}

/** Reads edges that are kept apart from the tasks: `{task: [dependencies]}`, `[{from, to}]` or `[[from, to]]`. */
function linkAll(edges: unknown, tasks: Task[], link: Link): boolean {
  const pairs = entriesOf(edges).flatMap(([key, edge]): [string | undefined, string | undefined][] => {
    if (key !== undefined) return idsOf(edge).map((dependency) => [key, dependency]);
    if (Array.isArray(edge)) return [[printed(edge[1]), printed(edge[0])]];
    const fields = new Fields(objectOf(edge));
    const task = fields.text("to", "task", "taskId", "id");
    const dependencies = fields.all("from", ...names.dependencies).flatMap(idsOf);
    return task === undefined ? [[undefined, undefined]] : dependencies.map((dependency) => [task, dependency]);
  });
  const ids = new Set(tasks.map(({ id }) => id));
  const between = pairs.filter(([task]) => task !== undefined && ids.has(task));
  for (const [task = "", dependency = ""] of between) link(task, dependency);
  return between.length === pairs.length;
}
