export type { ModelOptions } from "./call.ts";
export { modelCoordinator } from "./coordinator.ts";
export { modelReplanner } from "./replanner.ts";
export { writingTool } from "./tools.ts";
export { modelJudge, modelReviewer } from "./verdicts.ts";
export { type ModelWorkerOptions, modelWorker } from "./worker.ts";
