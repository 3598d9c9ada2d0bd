export type { ModelOptions, TokenUsage } from "./call.ts";
export { modelCoordinator } from "./coordinator.ts";
export { modelReplanner } from "./replanner.ts";
export { type WritingTool, writingTool } from "./tools.ts";
export { modelJudge, modelReviewer } from "./verdicts.ts";
export { type Agent, type ModelWorkerOptions, modelWorker } from "./worker.ts";
