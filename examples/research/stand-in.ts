import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { type Script, startModelServer } from "../../test/support/model-server.ts";

/** Answers from the prompt and the tool results alone, by fixed rules. */
const script: Script = ({ prompt, tools, results: [result] }) => {
  const section = (tag: string, id?: string): string =>
    new RegExp(`<${tag}${id ? ` id="${id}"` : ""}>\\n([^]*?)\\n</${tag}>`).exec(prompt)?.[1] ?? "";

  if (tools.includes("search")) {
    if (!result)
      return { calls: [{ name: "search", input: { word: "heating", ...JSON.parse(section("input", "years")) } }] };
    return JSON.stringify((JSON.parse(result) as { id: string }[]).map(({ id }) => id));
  }
  if (tools.includes("open")) {
    const id = section("item");
    return result
      ? JSON.stringify({ id, finding: result.split(". ")[0] })
      : { calls: [{ name: "open", input: { id } }] };
  }
  if (section("task").startsWith("Outline")) {
    const findings = JSON.parse(section("input", "read")) as { id: string; finding: string }[];
    const used = findings.filter(({ id }) => section("task_input") !== "" || !id.startsWith("noise"));
    return used.map(({ id, finding }) => `- ${finding} [${id}]`).join("\n");
  }
  if (section("task").startsWith("Be satisfied")) {
    const satisfied = section("input", "draft").includes("[noise");
    return JSON.stringify({ satisfied, issues: satisfied ? [] : ["It names no drawback."] });
  }
  return `The record favours heat pumps, if noise is dealt with.\n${section("input", "outline")}`;
};

/** A scripted server in place of a model, reached through the real OpenAI-compatible provider. */
export async function startStandIn() {
  const { url, close } = await startModelServer(script);
  return { model: createOpenAICompatible({ name: "stand-in", baseURL: url, includeUsage: true })("scripted"), close };
}
