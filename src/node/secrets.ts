import { existsSync } from "node:fs";

const secretName = /SECRET|PASSW(OR)?D|(KEY|TOKEN|PASS|PASSPHRASE|_PWD|_PAT|AUTH|DSN|COOKIE|CREDENTIALS?)(_?\d+)?$/i;
/** People leave a slash in a password unescaped, but what follows a port is a path, which may hold an `@` too. */
const passwordInUrl = /:\/\/[^\s:/@[]*:([^\s/?]+|(?!\d{1,5}[/?#,;])[^\s@]+)@/g;
/** Hiding a placeholder such as "postgres" or "1" would spoil ordinary output. */
const isCommonplace = (value: string): boolean => /^(.{0,7}|[a-z]{0,11})$/is.test(value);

/** The secrets in an environment, and the means to take them out of what a program printed. */
export class Secrets {
  /** The length of the longest text that is hidden. */
  readonly longest: number;
  /** Each way in which a secret may be printed, with the name of its variable. */
  readonly #names = new Map<string, string>();

  /** `choices` say of a variable that it is a secret, or that it is none, whatever its name suggests. */
  constructor(env: NodeJS.ProcessEnv, choices: Record<string, boolean> = {}) {
    for (const [name, value = ""] of Object.entries(env)) {
      const secrets = secretsIn(name, value.trim(), Object.hasOwn(choices, name) ? choices[name] : undefined);
      for (const form of secrets.flatMap(formsOf)) this.#names.set(form, name);
    }
    this.longest = [...this.#names.keys()].reduce((most, form) => Math.max(most, form.length), 0);
  }

  nameIn(text: string): string | undefined {
    return this.#find(text)[0]?.name;
  }

  hide(text: string): string {
    let [shown, from] = ["", 0];
    for (const { start, end, name } of this.#find(text)) {
      if (start >= from) shown += `${text.slice(from, start)}[redacted ${name}]`;
      from = Math.max(from, end);
    }
    return shown + text.slice(from);
  }

  /** No regular expression, since a key store in base64 is longer than one may be. */
  #find(text: string): { start: number; end: number; name: string }[] {
    const found = [];
    for (const [form, name] of this.#names) {
      for (let start = text.indexOf(form); start >= 0; start = text.indexOf(form, start + form.length))
        found.push({ start, end: start + form.length, name });
    }
    return found.sort((a, b) => a.start - b.start || b.end - a.end);
  }
}

function secretsIn(name: string, value: string, choice: boolean | undefined): string[] {
  if (choice === false || value === "") return [];
  // A runtime that is itself an effect's program has these in its environment, and receipts quote them.
  if (!choice && /^RESTITCH_(IDEMPOTENCY|WRITE)_KEY$/.test(name)) return [];
  const passwords = Array.from(value.matchAll(passwordInUrl), ([, password = ""]) => password);
  const isWhole = choice ?? (secretName.test(name) && !isCommonplace(value) && !existsSync(value));
  return [...(isWhole ? [value] : []), ...passwords.filter((password) => !isCommonplace(password))];
}

/** As it is, as the usual libraries put it in JSON and in URLs, and line by line if it has several, as a private key does. */
function formsOf(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  const inAscii = inJson.replace(/[\u0080-\uFFFF]/g, jsonEscape);
  const inUrl = encodeURIComponent(secret);
  const inStrictUrl = inUrl.replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`);
  return [
    secret,
    unescapeUrl(secret),
    ...[inJson, inAscii].flatMap((form) => [form, form.replaceAll("/", "\\/"), form.replace(/[<>&]/g, jsonEscape)]),
    ...[inUrl, inStrictUrl].flatMap((form) => [form, form.replaceAll("%2F", "/"), form.replaceAll("%20", "+")]),
    new URLSearchParams({ "": secret }).toString().slice(1),
    ...secret.split(/\s*\n\s*/).filter((line) => line.length >= 16),
  ];
}

const jsonEscape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

function unescapeUrl(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
