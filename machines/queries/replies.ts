import type { Failure } from "../model/artifact.ts";
import { effectIdOf } from "../model/effect-state.ts";
import type { Request } from "../model/inputs.ts";
import type { Json } from "../model/json.ts";
import type { Env, Question, RunState } from "../model/state.ts";
import { quote } from "../model/suggest.ts";
import type { Awaited } from "../model/task-events.ts";
import { exhaustion } from "./budget.ts";
import { effectOf, isAtRest, satisfies } from "./effects.ts";
import { handoffOf } from "./handoff.ts";
import { vetProposal } from "./proposal.ts";
import { errorOf, storedValue } from "./versions.ts";

/** How one child ended. */
export type ChildResult = { key: string; id: string; status: string; value?: Json; kind?: string; message?: string };

/** A step that is not remembered has neither a value nor a failure. */
export interface Reply {
  value?: Json;
  failure?: Failure;
}

/** The reply to a current attempt's request, once there is one and the attempt may go on. */
export function replyTo(state: RunState, env: Env, task: string, request: Request): Reply | undefined {
  const { attempt, steps } = state.node(task).context;
  if (attempt?.paused === "queued") return undefined;
  switch (request.type) {
    case "step": {
      const hash = steps?.find(([name]) => name === request.name)?.[1];
      if (hash !== undefined) return { value: storedValue(state, hash) };
      const message = exhaustion(state, env.now);
      return message === undefined ? {} : { failure: { kind: "budget", message } };
    }
    case "ask":
      return answerOf(state, askedBefore(state, task, request.question.fingerprint));
    case "effect":
      return receiptOf(state, effectIdOf(task, request.name, request.key));
    case "expand":
      return childResults(state, task, request.name);
    case "handoff":
      return { value: handoffOf(state, env.now, request.maxChars, task) as unknown as Json };
    case "vet": {
      const vetted = vetProposal(state, env.policy, task, request.patch);
      return { value: "change" in vetted ? vetted.change.diff : null };
    }
  }
}

/** Whether what a task is parked on has come about. */
export function isOver(state: RunState, task: string, { on, id }: Awaited): boolean {
  if (on === "question") return state.questions.get(id)?.status !== "open";
  if (on === "children") return state.index.unsettledChildren(task, id) === 0;
  return state.node(task).context.attempt ? receiptOf(state, id) !== undefined : isAtRest(effectOf(state, id));
}

export function askedBefore(state: RunState, task: string, fingerprint: string): Question | undefined {
  return state
    .node(task)
    .context.asked?.map((id) => state.questions.get(id))
    .find((question) => question?.fingerprint === fingerprint && question.status !== "withdrawn");
}

function answerOf(state: RunState, question: Question | undefined): Reply | undefined {
  if (question?.answer !== undefined) return { value: storedValue(state, question.answer) };
  if (question?.status !== "expired") return undefined;
  return { failure: { kind: "expired", message: `Nobody answered ${quote(question.id)} before its deadline.` } };
}

function receiptOf(state: RunState, id: string): Reply | undefined {
  const effect = effectOf(state, id);
  const { wish, receipt } = effect.context;
  if (wish?.failure) return { failure: wish.failure };
  if (receipt === undefined || !isAtRest(effect) || !satisfies(effect.context, wish?.args)) return undefined;
  return { value: storedValue(state, receipt) };
}

function childResults(state: RunState, task: string, name: string): Reply | undefined {
  const group = state.node(task).context.groups?.find((each) => each.name === name);
  if (!group?.collected || state.index.unsettledChildren(task, name) > 0) return undefined;
  const value = group.children.map((id): ChildResult => {
    const child = state.node(id);
    const { status, context } = child;
    const key = state.graph.task(id).child?.key ?? id;
    if (status !== "verified" || !context.artifact) return { key, id, status, ...errorOf(child) };
    return { key, id, status, value: storedValue(state, context.artifact.hash) };
  });
  return { value: value as Json };
}
