// Reads the CLI's commands, arguments and flags from the definitions that it parses with.
import { Command } from "commander";
import { execute } from "../../src/cli/program.ts";
import { commands as table } from "../../src/cli/table.ts";

/** The shared flags and the commands that do something, each as `{ names, command }`. */
export async function cliDefinition() {
  const commands = [];
  for (const [usage, , load] of table) {
    const names = usage.replace(/ .*/, "");
    const command = new Command(names);
    (await load()).define(command, {});
    const nested = command.commands.map((each) => ({ names: `${names} ${each.name()}`, command: each }));
    commands.push(...(nested.length > 0 ? nested : [{ names, command }]));
  }
  let help = "";
  await execute({ out: { result: (document) => (help = document.help) } }, ["--help"]);
  const shared = Array.from(help.matchAll(/^ {2}(-.*?) {2}/gm), ([, flags]) => flags);
  return { shared, commands: commands.sort((a, b) => (a.names < b.names ? -1 : 1)) };
}

function notesOn({ argChoices, mandatory, defaultValue }) {
  const notes = [
    mandatory && "required",
    argChoices && `one of ${argChoices.join(", ")}`,
    defaultValue !== undefined && `default ${JSON.stringify(defaultValue)}`,
  ].filter(Boolean);
  return notes.length > 0 ? ` (${notes.join("; ")})` : "";
}

function argumentLine(argument) {
  const name = argument.name() + (argument.variadic ? "..." : "");
  return (argument.required ? `<${name}>` : `[${name}]`) + notesOn(argument);
}

export async function commandsReport() {
  const { shared, commands } = await cliDefinition();
  const section = (title, lines) => [title, ...lines.map((line) => `  ${line}`)].join("\n");
  const sections = commands.map(({ names, command }) =>
    section(`restitch ${names}`, [
      ...command.registeredArguments.map(argumentLine),
      ...command.options.map((option) => option.flags + notesOn(option)).sort(),
    ]),
  );
  return `${[section("restitch", shared.sort()), ...sections].join("\n\n")}\n`;
}
