import type { AskedQuestion, Event, Events } from "../model/events.ts";
import type { RunState } from "../model/state.ts";

/** Opens a question. An id is never used twice, so that a late answer cannot reach a newer question. */
export function* ask(
  state: RunState,
  task: string,
  question: Omit<AskedQuestion, "id" | "task">,
): Generator<Event, string> {
  const base = question.name === "" ? task : `${task}/${question.name}`;
  let id = base;
  for (let round = 2; state.questions.has(id); round++) id = `${base}#${round}`;
  yield { type: "question.asked", task, question: { ...question, id, task } };
  return id;
}

/** Asks on the runtime's own behalf, for a fact or a missing input. */
export function* askFor(
  state: RunState,
  task: string,
  question: Pick<AskedQuestion, "name" | "prompt" | "data">,
): Events {
  yield* ask(state, task, { ...question, fingerprint: "" });
  yield { type: "task.deferred", task, next: "answer" };
}
