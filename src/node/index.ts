export { type NodeCommandsOptions, nodeCommands } from "./commands.ts";
export { readPlan } from "./plan-file.ts";
export type { DocumentLimits } from "./source.ts";
