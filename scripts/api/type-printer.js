// Prints types as the compiler resolved them, so that one inferred from a schema reads like one written by hand.
import { ElementFlags, SymbolFlags, TypeFlags } from "typescript/sync";

const lineWidth = 100;
const indent = (text) => text.replace(/^/gm, "  ");
const isOptional = (symbol) => (symbol.flags & SymbolFlags.Optional) !== 0;
const fileOf = (symbol) => symbol.declarations[0]?.path ?? "";
const idsOf = (types) => String(types.map(({ id }) => id));
const ignoringSpace = (a, b) => (a.replace(/\s/g, "") < b.replace(/\s/g, "") ? -1 : 1);

function list(open, items, close) {
  const line = `${open}${items.join(", ")}${close}`;
  const isBroken = items.length > 1 && line.split("\n")[0].length > lineWidth;
  return isBroken ? `${open}\n${indent(items.join(",\n"))}\n${close}` : line;
}

export class TypePrinter {
  /** Each of the package's own types that has been printed by name. */
  mentioned = new Set();
  #checker;
  #isOwn;
  #shapes;
  #unions;

  /** An unnamed type that equals one of the `exported` aliases is printed under that name. */
  constructor(checker, isOwnFile, exported) {
    this.#checker = checker;
    this.#isOwn = (symbol) => isOwnFile(fileOf(symbol));
    const aliases = exported
      .filter((symbol) => symbol.flags & SymbolFlags.TypeAlias)
      .map((symbol) => ({ symbol, type: checker.getDeclaredTypeOfSymbol(symbol) }));
    this.#shapes = aliases.filter(({ type }) => type.isObjectType() && type.getProperties().length > 2);
    const unions = aliases.filter(({ type }) => type.isUnionType());
    this.#unions = new Map(unions.map(({ symbol, type }) => [idsOf(type.getTypes()), symbol]));
  }

  declaration(symbol, name = symbol.name) {
    const checker = this.#checker;
    if (symbol.flags & (SymbolFlags.Function | SymbolFlags.Variable)) {
      const type = checker.getTypeOfSymbol(symbol);
      const calls = type.getCallSignatures().map((each) => `function ${name}${this.#signature(each, ":")};`);
      return calls.join("\n") || `const ${name}: ${this.#type(type)};`;
    }
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    const nodes = symbol.declarations[0].resolve().typeParameters ?? [];
    const head = name + this.#typeParameters(nodes.map((node) => checker.getTypeAtLocation(node)));
    if (symbol.flags & SymbolFlags.Class) {
      const constructors = checker.getTypeOfSymbol(symbol).getConstructSignatures();
      const bases = type.getBaseTypes().map((base) => ` extends ${this.#type(base)}`);
      const own = type.getProperties().filter(this.#isOwn);
      const members = constructors.map((each) => `constructor${this.#parameters(each)};`);
      return `class ${head}${bases.join("")} ${this.#block([...members, ...this.#properties(own)])}`;
    }
    if (symbol.flags & SymbolFlags.Interface) return `interface ${head} ${this.#members(type)}`;
    return `type ${head} = ${this.#type(type, symbol)};`.replace("= \n", "=\n");
  }

  /** `defining` is the alias whose body this is, which must not be printed as its own name. */
  #type(type, defining) {
    const checker = this.#checker;
    const alias = type.getAliasSymbol();
    // What zod infers and what `Pick` keeps are shorter, and steadier, than the types that they come from.
    if (alias && alias !== defining && alias.name !== "Pick" && !fileOf(alias).includes("/zod/")) {
      return this.#reference(alias, type.getAliasTypeArguments());
    }
    if (type.isUnionType()) return this.#union(type, { defining });
    if (type.isIntersectionType()) {
      const parts = type.getTypes().map((part) => this.#operand(part));
      return parts.join(" & ");
    }
    if (type.flags & TypeFlags.Substitution) return this.#type(type.getBaseType());
    if (!type.isObjectType()) return checker.typeToString(type);
    if (checker.isArrayType(type)) {
      const prefix = type.getSymbol().name === "ReadonlyArray" ? "readonly " : "";
      return `${prefix}${this.#operand(checker.getTypeArguments(type)[0])}[]`;
    }
    if (type.isTupleType()) {
      const { elementFlags } = type.getTarget();
      const mark = (at) => ({ [ElementFlags.Optional]: "?", [ElementFlags.Rest]: "..." })[elementFlags[at]] ?? "";
      const elements = checker.getTypeArguments(type).slice(0, elementFlags.length);
      return `[${elements.map((each, at) => this.#type(each) + mark(at)).join(", ")}]`;
    }
    const symbol = type.getSymbol();
    if (symbol && symbol.flags & (SymbolFlags.Interface | SymbolFlags.Class)) {
      const parameters = type.isTypeReference() ? type.getTarget().getTypeParameters() : [];
      const given = parameters.length > 0 ? checker.getTypeArguments(type).slice(0, parameters.length) : [];
      const isDefault = (each, at) => each.id === parameters[at].getDefault()?.id;
      return this.#reference(symbol, given.slice(0, given.findLastIndex((each, at) => !isDefault(each, at)) + 1));
    }
    const twin = this.#shapes.find((shape) => shape.symbol !== defining && this.#areEqual(shape.type, type));
    if (twin) return twin.symbol.name;
    const calls = type.getCallSignatures();
    const isFunction = calls.length === 1 && type.getProperties().length === 0;
    return isFunction ? this.#signature(calls[0], " =>") : this.#members(type);
  }

  #areEqual(a, b) {
    const keysOf = (type) => String(type.getProperties().map(({ name }) => name));
    return keysOf(a) === keysOf(b) && this.#checker.isTypeAssignableTo(a, b) && this.#checker.isTypeAssignableTo(b, a);
  }

  #reference(symbol, typeArguments) {
    if (this.#isOwn(symbol)) this.mentioned.add(symbol);
    const printed = typeArguments.map((each) => this.#type(each));
    return symbol.name + (printed.length > 0 ? `<${printed.join(", ")}>` : "");
  }

  #operand(type) {
    const text = this.#type(type);
    let outermost = text;
    for (let before; before !== outermost; ) {
      before = outermost;
      outermost = before.replaceAll("=>", "|").replace(/\{[^{}]*\}|<[^<>]*>|\([^()]*\)/g, "");
    }
    return /[|&]/.test(outermost) ? `(${text})` : text;
  }

  #union(type, { defining, dropUndefined = false }) {
    const origin = type.getOrigin();
    const members = (origin?.isUnionType() ? origin : type)
      .getTypes()
      .filter((each) => !(dropUndefined && each.flags & TypeFlags.Undefined));
    const twin = this.#unions.get(idsOf(members));
    if (twin && twin !== defining) return twin.name;
    const texts = new Set(members.map((each) => (members.length > 1 ? this.#operand(each) : this.#type(each))));
    if (texts.has("true") && texts.delete("false")) texts.add("boolean").delete("true");
    const sorted = [...texts].sort(ignoringSpace);
    const line = sorted.join(" | ");
    if (sorted.length === 1 || (line.length <= lineWidth && !line.includes("\n"))) return line;
    return `\n${indent(sorted.map((text) => `| ${text}`).join("\n"))}`;
  }

  /** `name: type`, for a property or a parameter. */
  #binding(name, type, optional) {
    const drops = optional && type.isUnionType() && !type.getAliasSymbol();
    const text = drops ? this.#union(type, { dropUndefined: true }) : this.#type(type);
    return `${name}${optional ? "?" : ""}:${text.startsWith("\n") ? "" : " "}${text}`;
  }

  #typeParameters(parameters) {
    const printed = parameters.map((parameter) => {
      const [bound, fallback] = [parameter.getConstraint(), parameter.getDefault()];
      return `${this.#type(parameter)}${bound ? ` extends ${this.#type(bound)}` : ""}${fallback ? ` = ${this.#type(fallback)}` : ""}`;
    });
    return printed.length > 0 ? list("<", printed, ">") : "";
  }

  #parameters(signature) {
    const printed = signature.getParameters().map((symbol) => {
      const node = symbol.valueDeclaration.resolve();
      const name = `${node.dotDotDotToken ? "..." : ""}${symbol.name.replace(/^__\d+$/, "options")}`;
      return this.#binding(name, this.#checker.getTypeOfSymbol(symbol), this.#checker.isOptionalParameter(node));
    });
    return list("(", printed, ")");
  }

  #signature(signature, arrow) {
    const head = this.#typeParameters(signature.getTypeParameters()) + this.#parameters(signature);
    return `${head}${arrow} ${this.#type(signature.getReturnType())}`;
  }

  /** The discriminant leads, and the rest are sorted, so that reordering the source changes nothing. */
  #properties(symbols) {
    const keyOf = ({ name }) => (name === "type" ? "" : name);
    return symbols
      .filter(({ name }) => !name.includes("#"))
      .toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
      .map((symbol) => {
        const name = /^[\w$]+$/.test(symbol.name) ? symbol.name : JSON.stringify(symbol.name);
        const prefix = this.#checker.isReadonlySymbol(symbol) ? "readonly " : "";
        return `${this.#binding(prefix + name, this.#checker.getTypeOfSymbol(symbol), isOptional(symbol))};`;
      });
  }

  #members(type) {
    return this.#block([
      ...type.getCallSignatures().map((each) => `${this.#signature(each, ":")};`),
      ...type.getIndexInfos().map((each) => `[key: ${this.#type(each.keyType)}]: ${this.#type(each.valueType)};`),
      ...this.#properties(type.getProperties()),
    ]);
  }

  #block(members) {
    const line = `{ ${members.join(" ").replace(/;$/, "")} }`;
    if (members.length === 0) return "{}";
    return line.length <= 70 && !line.includes("\n") ? line : `{\n${indent(members.join("\n"))}\n}`;
  }
}
