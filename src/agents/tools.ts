import type { FlexibleSchema, ModelMessage, Tool, ToolResultPart, ToolSet } from "ai";
import { messageOf } from "../../machines/model/errors.ts";
import type { Effect, Json, WorkerContext } from "../index.ts";
import type { ToolCall } from "./call.ts";
import type { Connection } from "./connect.ts";
import { checkKinds, type Kinds } from "./options.ts";

/** A tool that changes the outside world. Its input is the effect's arguments, and the model is shown the receipt. */
export interface WritingTool<Args = unknown, Receipt = unknown> {
  description: string;
  inputSchema: FlexibleSchema<Args>;
  effect: Effect<Args, Receipt>;
  /** Puts the call to a person first. */
  needsApproval?: boolean | ((args: Args) => boolean | Promise<boolean>);
}

const writingKinds: Kinds<WritingTool> = {
  description: "string",
  inputSchema: "unknown",
  effect: "object",
  needsApproval: "unknown",
};

/** Makes a tool whose calls go through the ledger. An AI SDK `tool()` is for reading only: it may run twice. */
export function writingTool<Args, Receipt>(tool: WritingTool<Args, Receipt>): WritingTool {
  checkKinds("writingTool", tool, writingKinds);
  return tool as WritingTool;
}

export type Tools = Record<string, Tool | WritingTool>;

/** A write of the task that was live when a conversation began. */
export interface EarlierWrite {
  name: string;
  key?: string;
  args?: Json;
}

type Output = ToolResultPart["output"];

export const isWriting = (tool: Tool | WritingTool): tool is WritingTool => "effect" in tool;

const mistake = (value: string): Output => ({ type: "error-text", value });
const outputOf = (value: unknown): Output =>
  typeof value === "string" ? { type: "text", value } : { type: "json", value: (value ?? null) as Json };

const sortKeys = (_key: string, value: unknown): unknown =>
  typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

function freePlace(taken: ReadonlyMap<string, unknown>): string {
  let place = "";
  for (let count = 2; taken.has(place); count++) place = String(count);
  return place;
}

/** The tools of one conversation. */
export class Toolbox {
  readonly #connection: Connection;
  readonly #ctx: WorkerContext;
  readonly #tools: Tools;
  readonly #earlier: readonly EarlierWrite[];
  /** For each effect, the arguments that each of its keys has been used with. */
  readonly #written = new Map<string, Map<string, string>>();

  constructor(connection: Connection, ctx: WorkerContext, tools: Tools, earlier: readonly EarlierWrite[] = []) {
    this.#connection = connection;
    this.#ctx = ctx;
    this.#tools = tools;
    this.#earlier = earlier;
  }

  /** The tools as the SDK is shown them: it neither runs them nor parses their input, so a step holds plain JSON. */
  declare(): ToolSet {
    const { jsonSchema, asSchema } = this.#connection.sdk;
    const declared = Object.entries(this.#tools).map(([name, tool]) => {
      const inputSchema = jsonSchema(() => asSchema(tool.inputSchema).jsonSchema);
      return [name, { ...tool, inputSchema, execute: undefined, needsApproval: undefined }];
    });
    return Object.fromEntries(declared);
  }

  /** Answers a turn's calls. They run in order, since a read may be meant to see the write before it. */
  async answer(turn: string, calls: ToolCall[], messages: ModelMessage[]): Promise<ModelMessage> {
    const content: ToolResultPart[] = [];
    for (const [index, call] of calls.entries()) {
      const output = await this.#run(`${turn} tool ${index + 1}`, call, messages);
      content.push({ type: "tool-result", toolCallId: call.id, toolName: call.name, output });
    }
    return { role: "tool", content };
  }

  async #run(step: string, { id, name, input, invalid }: ToolCall, messages: ModelMessage[]): Promise<Output> {
    const ctx = this.#ctx;
    const { sdk, redact } = this.#connection;
    const tool = Object.hasOwn(this.#tools, name) ? this.#tools[name] : undefined;
    if (!tool) return mistake(`There is no tool "${name}". The tools are: ${Object.keys(this.#tools).join(", ")}.`);
    // A plain JSON Schema validates nothing, so it would let this through.
    if (invalid) return mistake("The input does not fit the tool's schema: it is not valid JSON.");
    const parsed = (await sdk.asSchema(tool.inputSchema).validate?.(input)) ?? { success: true, value: input };
    if (!parsed.success) return mistake(`The input does not fit the tool's schema: ${parsed.error.message}`);

    const call = { toolCallId: id, messages, abortSignal: ctx.signal, experimental_context: ctx };
    const { needsApproval } = tool;
    if (typeof needsApproval === "function" ? await needsApproval(parsed.value, call) : needsApproval) {
      const prompt = `May task "${ctx.task.id}" call the tool "${name}"?`;
      const isApproved = await ctx.ask(name, { prompt, data: input, schema: { type: "boolean" } });
      if (!isApproved) return { type: "execution-denied", reason: "A person declined this call." };
    }
    if (isWriting(tool)) {
      ctx.progress({ type: "tool", name, input });
      return this.#write(tool.effect, parsed.value);
    }
    return ctx.step(step, async (): Promise<Output> => {
      ctx.progress({ type: "tool", name, input });
      const output = await this.#read(tool, parsed.value, call);
      return JSON.parse(redact(JSON.stringify(output)));
    });
  }

  async #read(tool: Tool, input: unknown, call: Parameters<NonNullable<Tool["execute"]>>[1]): Promise<Output> {
    try {
      let output = await tool.execute?.(input, call);
      if (output?.[Symbol.asyncIterator]) for await (const latest of output) output = latest;
      return (await tool.toModelOutput?.({ toolCallId: call.toolCallId, input, output })) ?? outputOf(output);
    } catch (error) {
      this.#ctx.signal.throwIfAborted();
      if (!(error instanceof Error)) return mistake(messageOf(error));
      // These speak to the runtime. Any other error is for the model to work around.
      if (error.name === "TaskFailure" || error.name === "RestitchError") throw error;
      return mistake(error.message);
    }
  }

  /**
   * A retried model makes up new call ids and may reword its arguments, so neither can be a write's identity.
   * That is the effect's own key, or that of an earlier write with these arguments, or else the first free place.
   */
  async #write(effect: Effect<unknown, unknown>, args: unknown): Promise<Output> {
    const written = this.#written.get(effect.name) ?? new Map<string, string>();
    this.#written.set(effect.name, written);
    const text = JSON.stringify(args, sortKeys);
    const repeated = [...written].find(([, earlier]) => earlier === text)?.[0];
    const earlier = this.#earlier.find(
      (each) => each.name === effect.name && JSON.stringify(each.args, sortKeys) === text,
    )?.key;
    const known =
      effect.key?.(args) ?? repeated ?? (earlier === undefined || written.has(earlier) ? undefined : earlier);
    // Another call has taken its place, but the write was kept, so a new place would make it twice.
    if (known === undefined && earlier !== undefined && effect.onChange === "keep")
      return outputOf("This write has already been made.");
    const key = known ?? freePlace(written);
    if ((written.get(key) ?? text) !== text)
      return mistake(`Nothing was written: "${key}" has already been written, with ${written.get(key)}.`);
    written.set(key, text);
    return outputOf(await this.#ctx.effect(effect, args, { key }));
  }
}
