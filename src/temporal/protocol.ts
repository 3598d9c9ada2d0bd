// Temporal keeps these names and shapes in its histories, so they never change.

export const workflowType = "restitchRun";
export const wakeSignal = "wake";

export interface Activities {
  /** Drives a run until it parks. Gives the time until it next needs a driver, or null if only a command can wake it. */
  drive(runId: string): Promise<{ wakeInMs: number | null }>;
}
