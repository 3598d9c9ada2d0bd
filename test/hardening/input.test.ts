import { mkdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/cli/config.ts";
import { nodeCommands } from "../../src/node/index.ts";
import { project } from "../cli/project.ts";
import { planOf, refusal, setup } from "../support/harness.ts";

const utf16 = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");
const clean = '{\n  "allow": { "workers": ["查 找"] },\n  "concurrency": 2\n}\n';
const forms = [
  ["a BOM", `\uFEFF${clean}`],
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["UTF-16LE", utf16(clean)],
  ["UTF-16BE", utf16(clean).swap16()],
  ["comments", `// made by hand\n${clean.replace("2", "/* for now */ 2")}`],
  ["trailing commas", clean.replace('"]', '",]').replace("2", "2,")],
  ["a code fence", `\`\`\`json\r\n${clean}\`\`\`\r\n`],
];
const ambiguous = [
  ['{"a": 1,\n"a": 2}', /line 2: the key "a" appears twice/],
  ["[\n12345678901234567891]", /line 2: the number \d+ would become/],
];

function saved(name, content) {
  const path = project().path(name);
  writeFileSync(path, content);
  return path;
}

async function printed(content) {
  const script = `process.stdout.write(Buffer.from("${Buffer.from(content).toString("hex")}", "hex"))`;
  const tasks = [{ id: "a", command: [process.execPath, "-e", script], parse: "json", maxRetries: 0 }];
  return (await setup({ commands: nodeCommands() }).finish(planOf(tasks))).result;
}

test.each(forms)("a config and a program's JSON read the same with %s", async (_, content) => {
  expect((await loadConfig(saved("我的 config.JSONC", content))).options).toEqual(JSON.parse(clean));
  expect((await printed(content)).outputs.a).toEqual(JSON.parse(clean));
});

test.each(ambiguous)("a config and a program's JSON are refused for %j", async (content, message) => {
  await expect(loadConfig(saved("config.json", content))).rejects.toEqual(refusal("invalid_value", message));
  expect((await printed(content)).tasks.a.error.message).toMatch(message);
});

test("a config in JavaScript that Node cannot load says how to save it", async () => {
  const p = project({ "a.MJS": "export default {};" });
  writeFileSync(p.path("b.mjs"), utf16("export default {};"));
  expect((await p.cli("status", "--config", "a.MJS")).stderr).toContain("Rename it in lower case");
  expect((await p.cli("status", "--config", "b.mjs")).stderr).toContain("Save it as UTF-8");
});

test("the CLI runs a plan as Windows saves it, with Chinese and spaces in its paths, ids and values", async () => {
  const p = project();
  mkdirSync(p.path("我的 计划"));
  const text = `version: 1 # 计划
facts: { 预 算: {} }
tasks:
  - &echo { id: 007, dependsOn: [预 算], command: [node, -p, "JSON.stringify(JSON.parse(fs.readFileSync(0)).inputs)"], parse: json }
  - { <<: *echo, id: 排 名, dependsOn: [007], }
`;
  writeFileSync(p.path("我的 计划/PLAN.YML"), utf16(text.replaceAll("\n", "\r\n")));
  const db = ["--db", "我的 计划/运行 1.DB"];
  const ran = await p.json(
    "run",
    "我的 计划/PLAN.YML",
    "--id",
    "订单 1",
    "--fact",
    '预 算=\uFEFF["元",] // 旧\r\n',
    ...db,
  );
  expect(ran.document.outputs["排 名"]).toEqual({ "007": { "预 算": ["元"] } });
  expect((await p.json("correct", "订单 1", "007", "-5", ...db)).document.outputs["排 名"]).toEqual({ "007": -5 });

  writeFileSync(p.path("restitch.config.YAML"), utf16("limits: { maxTasks: 1 }"));
  expect((await p.cli("validate", "我的 计划/PLAN.YML")).stderr).toContain("over the limit of 1");
});

test("an imported YAML plan keeps its ids as written", async () => {
  const text = "tasks:\n- { id: 1.1, title: a, agent: qa }\n- { id: 1.10, title: b, agent: qa, depends_on: [1.1] }";
  const { document } = await project({ "plan.yaml": text }).json("import", "plan.yaml");
  expect(document.tasks).toMatchObject([{ id: "1.1" }, { id: "1.10", dependsOn: ["1.1"] }]);
});
