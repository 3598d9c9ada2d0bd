// Reads what the built package exports from its declaration files.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { API, ModuleKind, ScriptTarget, SymbolFlags } from "typescript/sync";
import { TypePrinter } from "./type-printer.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const byName = (a, b) => (a.name < b.name ? -1 : 1);

/** Each specifier that can be imported, with its declaration file if it is code. */
export function entryPoints(folder = root) {
  const { name, exports } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  return Object.entries(exports)
    .map(([path, target]) => {
      const types = target.types ?? target.replace(/\.js$/, ".d.ts");
      return { name: name + path.slice(1), types: types.endsWith(".d.ts") ? join(folder, types) : undefined };
    })
    .sort(byName);
}

/** Every export with its signature, then the types that those mention and that no entry point exports. */
export function exportsReport(folder = root) {
  const entries = entryPoints(folder);
  const api = new API({ cwd: folder });
  try {
    const files = entries.flatMap(({ types }) => types ?? []);
    const options = { strict: true, module: ModuleKind.NodeNext, target: ScriptTarget.ES2023, types: ["node"] };
    const program = api.createProgram(files, options);
    const { checker } = program.getProject();
    const exportsOf = (file) => {
      const module = checker.getSymbolOfSourceFile(file);
      if (!module) throw new Error(`${file} is missing. Run "npm run build" first.`);
      const resolve = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
      return checker.getExportsOfModule(module).map((each) => {
        const [symbol, node] = [resolve(each), each.declarations[0].resolve()];
        const withholdsValue = symbol.flags & SymbolFlags.Value && (node.isTypeOnly || node.parent.parent?.isTypeOnly);
        return { name: each.name, symbol, keyword: withholdsValue ? "export type" : "export" };
      });
    };
    const sections = entries.map(({ name, types }) => ({ name, exported: types ? exportsOf(types).sort(byName) : [] }));
    const exported = new Set(sections.flatMap((section) => section.exported.map(({ symbol }) => symbol)));
    const printer = new TypePrinter(checker, (file) => !file.includes("/node_modules/") && file.includes("/dist/"), [
      ...exported,
    ]);

    const lines = sections.flatMap(({ name, exported }) => [
      `// ${name}`,
      ...exported.map(({ name, symbol, keyword }) => `${keyword} ${printer.declaration(symbol, name)}`),
    ]);
    // Printing one of these can mention more, which the set's iterator then visits too.
    const mentioned = [];
    for (const symbol of printer.mentioned) {
      if (!exported.has(symbol)) mentioned.push({ name: symbol.name, text: printer.declaration(symbol) });
    }
    lines.push("// Mentioned above, and not importable by name", ...mentioned.sort(byName).map(({ text }) => text));
    return `${lines.join("\n\n").replace(/ +$/gm, "")}\n`;
  } finally {
    api.close();
  }
}
