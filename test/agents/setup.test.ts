import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import {
  modelCoordinator,
  modelJudge,
  modelReplanner,
  modelReviewer,
  modelWorker,
  writingTool,
} from "../../src/agents/index.ts";
import { createRuntime } from "../../src/index.ts";
import { runTeam } from "../../src/team/index.ts";
import { apiKey, finish, serve } from "./support.ts";

let server = null;
beforeEach(async () => {
  server = await serve(() => "ok");
  for (const name of Object.keys(process.env))
    if (/^(ANTHROPIC|OPENAI|RESTITCH_MODEL)/.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv("ANTHROPIC_BASE_URL", server.url);
  vi.stubEnv("OPENAI_BASE_URL", server.url);
});
afterEach(() => vi.unstubAllEnvs());

test.each([
  [() => undefined, /No model is set.*RESTITCH_MODEL/],
  [() => "some-model", /names no model.*"anthropic:MODEL"/],
  [() => "toString:x", /names no model/],
  [() => "anthropic:m", /Set ANTHROPIC_API_KEY/],
  [() => "openai:m", /Set OPENAI_API_KEY/],
  [() => "openai-compatible:m", /Set OPENAI_COMPATIBLE_BASE_URL/],
  [() => createAnthropic()("m"), /ANTHROPIC_API_KEY/],
  [() => createOpenAI()("m"), /OPENAI_API_KEY/],
  [() => createAnthropic({ apiKey: "" })("m"), /empty API key/],
  [() => createAnthropic(), /not a provider/],
])("what is missing is said before anything is run or stored (%#)", async (model, message) => {
  const first = vi.fn();
  const runtime = createRuntime({ workers: { first, ask: modelWorker({ model: model() }) } });
  onTestFinished(() => runtime.close());
  const started = runtime.start({ version: 1, tasks: [{ id: "first" }, { id: "ask", dependsOn: ["first"] }] });
  await expect(started).rejects.toMatchObject({ code: "invalid_config", message: expect.stringMatching(message) });
  expect([first.mock.calls, server.requests, (await runtime.list()).runs]).toEqual([[], [], []]);
});

test.each([
  ["anthropic:claude-sonnet-4-5", "ANTHROPIC_API_KEY"],
  ["openai:m", "OPENAI_API_KEY"],
  ["openai-compatible:llama3:8b", "OPENAI_COMPATIBLE_API_KEY"],
])("RESTITCH_MODEL=%s is reached with %s", async (name, keyName) => {
  vi.stubEnv("RESTITCH_MODEL", name).stubEnv(keyName, apiKey).stubEnv("OPENAI_COMPATIBLE_BASE_URL", server.url);
  const result = await finish({ workers: { ask: modelWorker() } }, { tasks: [{ id: "ask" }] });
  expect([result.outputs.ask, result.spent.cost]).toEqual(["ok", server.tokens()]);
  expect(JSON.stringify(server.requests[0].headers)).toContain(apiKey);
});

test("a model that the plan does not use needs no key, but a judge does", async () => {
  const workers = { plain: () => 1, unused: modelWorker() };
  expect((await finish({ workers }, { tasks: [{ id: "plain" }] })).status).toBe("completed");
  await expect(finish({ workers, judge: modelJudge() }, { tasks: [{ id: "plain" }] })).rejects.toThrow(
    /No model is set/,
  );
});

test("an agent without a key is found before the coordinator is paid", async () => {
  const workers = {
    coordinator: modelCoordinator({ model: server.model }),
    writer: modelWorker({ model: "openai:m" }),
  };
  await expect(runTeam({ workers }, "Read, then write")).rejects.toThrow(/OPENAI_API_KEY/);
  expect(server.requests).toEqual([]);
});

test("a restore is refused while unfinished work lacks its key", async () => {
  vi.stubEnv("OPENAI_API_KEY", apiKey);
  const runtime = createRuntime({ workers: { ask: modelWorker({ model: "openai:m" }) } });
  onTestFinished(() => runtime.close());
  const run = await runtime.start({ version: 1, facts: { q: {} }, tasks: [{ id: "ask", dependsOn: ["q"] }] });
  await run.settled();
  vi.stubEnv("OPENAI_API_KEY", "");
  await expect(runtime.restore(run.id)).rejects.toThrow(/Set OPENAI_API_KEY/);
});

const refusal = (text) => expect.objectContaining({ code: "invalid_config", message: expect.stringContaining(text) });

test.each([modelWorker, modelCoordinator, modelReviewer, modelReplanner, modelJudge])(
  "$name refuses options that it would ignore",
  (factory) => {
    expect(() => factory({ instruction: "x" })).toThrow(refusal('"instruction". Did you mean "instructions"?'));
    expect(() => factory({ system: "x" })).toThrow(refusal(`${factory.name} has no option "system". It takes model,`));
    expect(() => factory({ settings: { temprature: 0 } })).toThrow(refusal('Did you mean "temperature"?'));
    expect(() => factory({ settings: { maxRetries: 3 } })).toThrow(refusal('no option "maxRetries"'));
    expect(() => factory({ stream: "false" })).toThrow(refusal("stream to be of the type boolean, not string"));
    expect(() => factory("anthropic:m")).toThrow(refusal("takes its options as an object"));
  },
);

test("a misspelt needsApproval does not leave a write unguarded", () =>
  expect(() => writingTool({ needApproval: true })).toThrow(refusal('Did you mean "needsApproval"?')));
