import { Composer, CST, Lexer, type ParsedNode, Parser } from "yaml";
import { RestitchError } from "../../machines/model/errors.ts";
import { refusal, refuse, refuseDepth, type Source } from "./source.ts";

type FaultPlace = number | number[] | { offset: number };

const offsetOf = (place: FaultPlace): number =>
  typeof place === "number" ? place : Array.isArray(place) ? (place[0] ?? 0) : place.offset;

/** The syntax tree of a file's one YAML 1.2 document. */
export function parseYamlTree(source: Source): ParsedNode {
  checkTokenCount(source);
  // The library's own check for unique keys takes quadratic time, and would tell 1 from "1".
  const composer = new Composer({ uniqueKeys: false, resolveKnownTags: false });
  // Left alone, the composer keeps an Error for every fault, and a file can hold millions.
  let firstFault: RestitchError | undefined;
  const onError = (place: FaultPlace, code: string, message: string) => {
    firstFault ??= faultAt(source, offsetOf(place), code, message);
    throw firstFault;
  };
  Object.assign(composer, { onError });

  let root: ParsedNode | undefined;
  for (const { contents, errors, warnings, directives, range } of composer.compose(tokensOf(source))) {
    const [fault] = [...errors, ...warnings];
    if (fault) onError(fault.pos, fault.code, fault.message);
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

function faultAt(source: Source, offset: number, code: string, message: string): RestitchError {
  const [rest = ""] = source.text.slice(offset).split("\n", 1);
  if (code === "TAG_RESOLVE_FAILED") {
    const [tag] = rest.split(" ", 1);
    return refusal(source, offset, `the tag ${tag} gives no JSON value here. Remove it, or put the text in quotes.`);
  }
  const hint = /[\u00A0\uFF1A]/.test(rest) ? " The line has a no-break space or a full-width colon: retype it." : "";
  return refusal(source, offset, `not valid YAML: ${message}.${hint}`);
}

/** A pass of its own, since counting takes no memory and parsing takes hundreds of bytes a token. */
function checkTokenCount({ name, text, limits: { maxYamlTokens } }: Source): void {
  if (text.length <= maxYamlTokens) return;
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === CST.SCALAR || ++count <= maxYamlTokens) continue;
    const remedy = "Save it as JSON, or raise maxYamlTokens.";
    throw new RestitchError("limit_exceeded", `${name} is over the limit of ${maxYamlTokens} YAML tokens. ${remedy}`);
  }
}

/** Feeds the parser by hand, so as to stop at too deep a nesting before it is built. */
function* tokensOf(source: Source): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(source.text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "error") throw faultAt(source, token.offset, "UNEXPECTED_TOKEN", token.message);
      yield token;
    }
    // Besides the open collections, the stack holds the document and one scalar.
    if (parser.stack.length > source.limits.maxDepth + 2) refuseDepth(source, parser.offset);
  }
  yield* parser.end();
}
