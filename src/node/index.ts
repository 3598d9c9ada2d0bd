export { type NodeCommandsOptions, nodeCommands } from "./commands.ts";
