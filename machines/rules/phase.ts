import type { Events } from "../model/events.ts";
import type { RunState } from "../model/state.ts";
import { isResting, restingStatus } from "../queries/result.ts";

/** Keeps the supervisor's phase, and so the run's status, true to what its actors are doing. */
export function* declarePhase(state: RunState, isBusy: boolean): Events {
  const { phase, run, index } = state;
  if (phase === "new") return;
  if (!isBusy) {
    const status = restingStatus(state);
    if (phase === "stopped" || (phase === "settled" && run.outcome === status)) return;
    yield { type: "run.settled", status };
  } else if (run.cancelled) {
    if (isResting(state)) yield { type: "run.resumed" };
  } else if (phase !== (index.replanning ? "replanning" : "working") || run.activeSince === undefined) {
    yield { type: index.replanning ? "run.replanning" : "run.resumed" };
  }
}
