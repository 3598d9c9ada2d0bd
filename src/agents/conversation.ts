import type { FlexibleSchema, ModelMessage } from "ai";
import { type FailureKind, TaskFailure, type WorkerContext } from "../index.ts";
import { cutShort, readAnswer, type Shape } from "./answer.ts";
import { callModel, type ModelOptions, type Reply } from "./call.ts";
import { connect } from "./connect.ts";
import { type EarlierWrite, Toolbox, type Tools } from "./tools.ts";

export interface Opening {
  /** Names the conversation's steps. Within one attempt, or its resumption, the same name is the same conversation. */
  name: string;
  system: string;
  prompt: string;
  tools?: Tools;
  earlierWrites?: EarlierWrite[];
  maxTurns?: number;
}

/** Opens a conversation, and gives the function that takes it to the model's next answer. */
async function open(
  options: ModelOptions,
  ctx: WorkerContext,
  opening: Opening,
  schema?: Shape<unknown, unknown>["schema"],
) {
  const { name, prompt, tools, maxTurns = 20 } = opening;
  const connection = await connect(options.model);
  const toolbox = new Toolbox(connection, ctx, tools ?? {}, opening.earlierWrites);
  // Asked for in words, since providers' own JSON modes differ in the schemas that they take and some exclude tools.
  const format =
    schema &&
    `Your final answer is one JSON value and nothing else. It must fit this JSON Schema:\n${JSON.stringify(
      await connection.sdk.asSchema(schema as FlexibleSchema).jsonSchema,
    )}`;
  const system = [opening.system, options.instructions, format].filter(Boolean).join("\n\n");
  const messages: ModelMessage[] = [{ role: "user", content: prompt }];
  let turn = 0;

  return async function next(correction?: string): Promise<Reply> {
    if (correction !== undefined) messages.push({ role: "user", content: correction });
    for (;;) {
      const step = `${name} turn ${++turn}`;
      const request = { system, messages: [...messages], tools: tools && toolbox.declare() };
      const reply = await ctx.step(step, () => callModel(connection, options, ctx, request));
      messages.push(...reply.messages);
      if (reply.finishReason === "content-filter") throw new TaskFailure("refused", "The model declined to answer.");
      if (reply.toolCalls.length === 0) return reply;
      if (reply.finishReason === "length") throw new TaskFailure("rejected", `${cutShort} Its tools were not called.`);
      if (turn >= maxTurns)
        throw new TaskFailure("rejected", `The model was still calling tools after ${maxTurns} turns (maxTurns).`);
      messages.push(await toolbox.answer(step, reply.toolCalls, request.messages));
    }
  };
}

export async function askForText(options: ModelOptions, ctx: WorkerContext, opening: Opening): Promise<string> {
  const { text, finishReason } = await (await open(options, ctx, opening))();
  if (finishReason === "length") throw new TaskFailure("rejected", cutShort);
  if (text.trim() === "") throw new TaskFailure("rejected", "The model's answer was empty.");
  return text;
}

/** An answer without the shape is sent back once. A second one fails with `kind`, which by default is not retried. */
export async function askForJson<Parsed, Value>(
  options: ModelOptions,
  ctx: WorkerContext,
  opening: Opening,
  shape: Shape<Parsed, Value>,
  kind: FailureKind = "refused",
): Promise<Value> {
  const next = await open(options, ctx, opening, shape.schema);
  const first = await readAnswer(await next(), shape);
  if ("value" in first) return first.value;
  const repair = `That answer cannot be used. ${first.problem}\nGive the whole corrected JSON, and nothing else.`;
  const second = await readAnswer(await next(repair), shape);
  if ("value" in second) return second.value;
  throw new TaskFailure(kind, `The model's answer could not be used, even after one repair. ${second.problem}`);
}

/** For a worker's or hook's `prepare`: refuses a missing model, package or key before a run starts. */
export const preparing = (options: ModelOptions) => async (): Promise<void> => void (await connect(options.model));
