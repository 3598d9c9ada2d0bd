import { Composer, type CST, Lexer, type ParsedNode, Parser } from "yaml";
import { RestitchError } from "../../machines/model/errors.ts";
import { refuse, refuseDepth, type Source } from "./source.ts";

/** The syntax tree of a file's one YAML 1.2 document. */
export function parseYamlTree(source: Source): ParsedNode {
  // The library's own check for unique keys takes quadratic time, and would tell 1 from "1".
  const composer = new Composer({ uniqueKeys: false, resolveKnownTags: false });
  let root: ParsedNode | undefined;
  for (const { contents, errors, warnings, directives, range } of composer.compose(tokensOf(source))) {
    const [fault] = [...errors, ...warnings];
    if (fault?.code === "TAG_RESOLVE_FAILED") {
      const tag = source.text.slice(fault.pos[0], fault.pos[1]);
      refuse(source, fault.pos[0], `the tag ${tag} gives no JSON value here. Remove it, or put the text in quotes.`);
    }
    if (fault) refuse(source, fault.pos[0], `not valid YAML: ${fault.message}.`);
    if (directives.yaml.version !== "1.2") {
      const problem = "YAML 1.1 gives `no` and `010` other meanings. Remove the %YAML line to read it as YAML 1.2.";
      refuse(source, source.text.indexOf("%YAML"), problem);
    }
    // A stray `---` makes a document with nothing in it.
    if (!contents || contents.range[0] === contents.range[1]) continue;
    if (root) refuse(source, range[0], "a second YAML document starts here. Keep one document in a file.");
    root = contents;
  }
  if (root) return root;
  throw new RestitchError("unreadable_file", `${source.name} is empty but for comments. Write JSON or YAML in it.`);
}

/** Feeds the parser by hand, so as to stop at too deep a nesting before it is built. */
function* tokensOf(source: Source): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(source.text)) {
    yield* parser.next(lexeme);
    // Besides the open collections, the stack holds the document and one scalar.
    if (parser.stack.length > source.limits.maxDepth + 2) refuseDepth(source, parser.offset);
  }
  yield* parser.end();
}
