// The flags that each vendor's CLI takes without a terminal, and what it prints when it succeeds or fails.
const text = { type: "string" };
const flag = { type: "boolean" };
const lines = (...events) => events.map((event) => `${JSON.stringify(event)}\n`).join("");
const session = "0199a213-81c0-7800-8aa1-bbab2a035a53";

const claudeResult = (fields) =>
  lines({
    type: "result",
    subtype: "success",
    is_error: false,
    num_turns: 4,
    session_id: session,
    total_cost_usd: 0.25,
    ...fields,
  });
const codexTurn = (...events) =>
  lines({ type: "thread.started", thread_id: session }, { type: "turn.started" }, ...events);
const opencodeEvent = (type, fields) => ({ type, timestamp: 1767036059338, sessionID: "ses_1", ...fields });

export const formats = {
  claude: {
    options: {
      print: { ...flag, short: "p" },
      ...{ "output-format": text, model: text, "add-dir": text, "permission-mode": text },
      ...{ tools: text, allowedTools: text, "strict-mcp-config": flag },
    },
    isHeadless: (flags) => flags.print && flags["output-format"] === "json",
    success: (answer) => ({ stdout: claudeResult({ result: answer }) }),
    failure: ({ status, message, outOfTurns }) => ({
      exitCode: 1,
      stdout: claudeResult(
        outOfTurns
          ? { subtype: "error_max_turns", is_error: true }
          : { is_error: true, api_error_status: status, result: `API Error: ${message}` },
      ),
    }),
  },
  codex: {
    options: {
      json: flag,
      model: text,
      "add-dir": text,
      sandbox: text,
      "dangerously-bypass-approvals-and-sandbox": flag,
    },
    isHeadless: (flags, [command]) => command === "exec" && flags.json,
    success: (answer) => ({
      stdout: codexTurn(
        { type: "error", message: "Reconnecting... 1/5" },
        { type: "item.completed", item: { id: "item_0", type: "agent_message", text: "I will look around first." } },
        {
          type: "item.completed",
          item: { id: "item_1", type: "command_execution", command: "bash -lc ls", exit_code: 0 },
        },
        { type: "item.completed", item: { id: "item_2", type: "agent_message", text: answer } },
        { type: "turn.completed", usage: { input_tokens: 24763, cached_input_tokens: 24448, output_tokens: 122 } },
      ),
    }),
    failure({ status, message }) {
      const error = { message: `unexpected status ${status}: ${message}` };
      return { exitCode: 1, stdout: codexTurn({ type: "error", ...error }, { type: "turn.failed", error }) };
    },
  },
  gemini: {
    options: { "output-format": text, model: text, "include-directories": text, "approval-mode": text },
    isHeadless: (flags) => flags["output-format"] === "json",
    success: (answer) => ({
      stderr: "Loaded cached credentials.\n",
      stdout: JSON.stringify({ session_id: session, response: answer, stats: { models: {}, tools: {} } }, null, 2),
    }),
    failure: ({ status, message, outOfTurns }) => ({
      exitCode: outOfTurns ? 53 : 1,
      stderr: JSON.stringify({ error: { type: "Error", message, code: outOfTurns ? 53 : status } }, null, 2),
    }),
  },
  opencode: {
    options: { format: text, model: text, agent: text, auto: flag },
    isHeadless: (flags, [command]) => command === "run" && flags.format === "json",
    success: (answer) => ({
      stdout: lines(
        opencodeEvent("step_start", { part: { type: "step-start" } }),
        opencodeEvent("text", { part: { type: "text", text: answer } }),
        opencodeEvent("step_finish", {
          part: { type: "step-finish", reason: "stop", cost: 0.125, tokens: { input: 671, output: 8 } },
        }),
      ),
    }),
    // Some versions exit 0 after an error.
    failure: ({ status, message }) => ({
      stdout: lines(opencodeEvent("error", { error: { name: "APIError", data: { message, statusCode: status } } })),
    }),
  },
};
