import { must } from "../../machines/model/errors.ts";
import type { Outcome } from "../../machines/model/inputs.ts";
import type { Env, RunState } from "../../machines/model/state.ts";
import type { AttemptKind } from "../../machines/model/task-state.ts";
import { assignmentOf } from "../../machines/queries/assignment.ts";
import { effectOf } from "../../machines/queries/effects.ts";
import { feedbackOf } from "../../machines/queries/feedback.ts";
import { leadsOf } from "../../machines/queries/leads.ts";
import { planOf } from "../../machines/queries/plan-change.ts";
import { allConstraints, readVersion, storedValue } from "../../machines/queries/versions.ts";
import { check } from "../work/checks.ts";
import type { CallOrder } from "../work/effect-call.ts";
import type { JudgeRequest } from "../work/hooks.ts";
import { hintsFor, investigate } from "../work/investigate.ts";
import type { Constraints, Link } from "../work/link.ts";
import { propose } from "../work/propose.ts";
import type { Registry } from "../work/registry.ts";
import { work } from "../work/work.ts";

/** Copies out of the state all that an attempt needs, and gives the function that makes the attempt. */
export function jobFor(
  state: RunState,
  env: Env,
  registry: Registry,
  id: string,
  kind: AttemptKind,
): (link: Link) => Promise<Outcome> {
  const assignment = assignmentOf(state, env.policy, id);
  if (kind === "work") return (link) => work(link, registry, assignment);
  if (kind === "check") return (link) => check(link, registry, assignment);

  const { context } = state.node(id);
  const { kind: failureKind, message } = must(context.failure, "a failure to recover from");
  const failure = { task: id, kind: failureKind, message };
  if (kind === "replan") {
    const { planVersion } = state.run;
    const diagnosis = context.diagnosis ?? {
      failure: id,
      rootCause: id,
      rollback: [],
      replanStart: id,
      method: "action",
      evidence: [message],
    };
    const request = structuredClone({
      plan: planOf(state, { corrected: true }),
      planVersion,
      failure,
      diagnosis,
      history: [...state.history.values()],
    });
    return (link) => propose(link, registry, assignment, request);
  }
  const { upstream, checks, evident, premises } = leadsOf(state, env, id);
  const hinted = hintsFor(registry.signatures, failure).filter(
    (node) => upstream.includes(node) && !state.graph.constraints.has(node),
  );
  const inquiry = {
    failure,
    evident,
    checks: checks.map((node) => assignmentOf(state, env.policy, node)),
    premises: [...new Set([...hinted, ...premises])].map((node) => premiseOf(state, node)),
  };
  return (link) => investigate(link, registry, assignment, inquiry);
}

function premiseOf(state: RunState, id: string): JudgeRequest["premise"] {
  const { hash, evidence = [] } = must(state.node(id).context.artifact, "the artifact of a verified node");
  return {
    kind: state.graph.nodes.get(id)?.kind === "fact" ? "fact" : "task",
    id,
    value: storedValue(state, hash),
    evidence,
  };
}

/** A worker's steps outlive its attempt. Those of other attempts are for one value, failure or replan only. */
export function stepPrefixOf(state: RunState, id: string, kind: AttemptKind): string {
  if (kind === "work") return "work:";
  const { attempts, revision, feedback = [] } = state.node(id).context;
  return `${kind}:${attempts}.${revision}.${feedback.length}.${kind === "replan" ? state.history.size : 0}:`;
}

export function constraintsOf(state: RunState): Constraints {
  const ids = [...state.graph.constraints];
  const valueAt = (id: string) =>
    storedValue(state, must(state.node(id).context.artifact, "a constraint's value").hash);
  return {
    values: Object.freeze(Object.fromEntries(ids.map((id) => [id, valueAt(id)]))),
    versions: new Map([...ids, allConstraints].map((id) => [id, readVersion(state, id)])),
  };
}

export function callOrderFor(state: RunState, id: string): CallOrder {
  const { task, name, program, call, write, undo, receipt } = effectOf(state, id).context;
  const { args, idempotencyKey } = must(write, "the write that a call is about");
  const node = state.graph.nodes.get(task);
  return {
    kind: must(call, "a call to make").kind,
    name,
    args: storedValue(state, args),
    idempotencyKey: undo?.idempotencyKey ?? idempotencyKey,
    undo: undo && { receipt: storedValue(state, must(receipt, "the receipt to undo")), writeKey: idempotencyKey },
    command: program && {
      runKey: state.run.nonce,
      task: node?.kind === "task" ? node.task : { id: task },
      feedback: feedbackOf(state, task),
      program,
    },
  };
}
