import type { Failure } from "../model/artifact.ts";
import type { Events } from "../model/events.ts";
import type { Env, RunState } from "../model/state.ts";
import { diagnosisOf } from "../queries/leads.ts";

/** Ends a node's attempt badly. What that means for the node depends on what the attempt was for. */
export function* failAttempt(state: RunState, env: Env, task: string, failure: Failure): Events {
  const { attempt } = state.node(task).context;
  if (!attempt) return;
  if (attempt.stale) yield { type: "task.lost", task };
  else if (attempt.kind === "work" || attempt.kind === "check") yield { type: "task.failed", task, failure };
  else {
    yield { type: "attempt.ended", task };
    if (attempt.kind === "replan")
      yield { type: "replan.failed", task, reason: `The replanner failed: ${failure.message}` };
    else {
      const evidence = [`The search upstream failed: ${failure.message}`];
      yield {
        type: "task.diagnosed",
        task,
        diagnosis: diagnosisOf(state, env.now, task, { node: task, method: "action", evidence }),
      };
    }
  }
}
