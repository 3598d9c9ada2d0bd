import { isAbsolute, posix, relative } from "node:path";
import { listOf, textsOf } from "./fields.ts";
import { isObject, jsonObjectsIn, textOf } from "./json-in-text.ts";
import { clip } from "./records.ts";

/** What an agent says of its own turn. It is never taken as proof that the work is good. */
export type Claim = { task: string; status: "done" | "checkpoint" | "blocked"; summary: string; files: string[] };

export function claimIn(reply: string, cwd: string): Claim | null {
  const statuses = ["done", "checkpoint", "blocked"] as const;
  for (const found of jsonObjectsIn(reply).reverse()) {
    const status = statuses.find((each) => each === textOf(found.status).toLowerCase());
    if (!status) continue;
    const files = textsOf(found.files, ["path", "file"]).map((file) =>
      posix.normalize(isAbsolute(file) ? relative(cwd, file).replaceAll("\\", "/") : file),
    );
    return { task: String(found.task ?? ""), status, summary: clip(textOf(found.summary).trim(), 4000), files };
  }
  return null;
}

/** Why a claim is no evidence for this task's changes. */
export function faultsOf(claim: Claim | null, task: string, changed: string[]): string[] {
  if (!claim) return ["The reply ends with no completion claim."];
  const untouched = claim.files.filter((file) => !changed.includes(file));
  return [
    ...(claim.task === task ? [] : [`The claim is for the task "${claim.task}", not for "${task}".`]),
    ...(claim.status === "done" ? [] : [`The claim's status is "${claim.status}", not "done".`]),
    ...(claim.summary ? [] : ["The claim has no summary."]),
    ...untouched.map((file) => `The claim lists ${file}, which did not change.`),
  ];
}

export type Review = { pass: boolean; issues: string[]; fix: string };

/** A verdict counts only as a JSON field. If a reply holds several, a FAIL outweighs any PASS that it quotes. */
export function reviewIn(reply: string): Review | undefined {
  const objects = jsonObjectsIn(reply);
  const saying = (verdict: string) => objects.findLast((found) => textOf(found.verdict).toUpperCase() === verdict);
  const failed = saying("FAIL");
  const found = failed ?? saying("PASS");
  // A rejection in broken JSON or in other words must not leave a quoted PASS to decide.
  if (!found || (!failed && /["']verdict["']\s*:\s*["'](?!PASS["'])/i.test(reply))) return undefined;
  const issues = listOf(found.issues ?? [])
    .map(issueText)
    .slice(0, 50);
  if (failed && issues.length === 0) issues.push(clip(reply, 2000));
  return { pass: !failed, issues, fix: clip(textOf(found.fix), 2000) || "Resolve each issue above." };
}

function issueText(issue: unknown): string {
  if (!isObject(issue)) return clip(String(issue), 2000);
  const { file, line, message = JSON.stringify(issue) } = issue;
  return clip(`${file ? `${file}${line ? `:${line}` : ""}: ` : ""}${message}`, 2000);
}
