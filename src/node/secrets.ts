import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";

const secretName = /SECRET|PASSW(OR)?D|(KEY|TOKEN|PASS|PASSPHRASE|_PWD|_PAT|AUTH|DSN|COOKIE|CREDENTIALS?)(_?\d+)?$/i;
const passwordInUrl = /:\/\/[^\s:/@]*:(\S+)@/;
/** Hiding a placeholder such as "postgres" or "1" would spoil ordinary output. */
const isCommonplace = (value: string): boolean => /^(.{0,7}|[a-z]{0,11})$/is.test(value);

/** The secrets in an environment, and the means to take them out of what a program printed. */
export class Secrets {
  /** The length of the longest text that is hidden. */
  readonly longest: number;
  /** Each way in which a secret may be printed, with the name of its variable. */
  readonly #names = new Map<string, string>();
  readonly #pattern: RegExp | undefined;

  /** `choices` say of a variable that it is a secret, or that it is none, whatever its name suggests. */
  constructor(env: NodeJS.ProcessEnv, choices: Record<string, boolean> = {}) {
    for (const [name, value = ""] of Object.entries(env)) {
      const secret = secretIn(name, value.trim(), Object.hasOwn(choices, name) ? choices[name] : undefined);
      for (const form of secret ? formsOf(secret) : []) this.#names.set(form, name);
    }
    const forms = [...this.#names.keys()].sort((a, b) => b.length - a.length);
    this.longest = forms[0]?.length ?? 0;
    if (forms.length > 0)
      this.#pattern = new RegExp(forms.map((form) => form.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|"), "g");
  }

  nameIn(text: string): string | undefined {
    const [form] = (this.#pattern && text.match(this.#pattern)) ?? [];
    return form && this.#names.get(form);
  }

  hide(text: string): string {
    return this.#pattern ? text.replace(this.#pattern, (form) => `[redacted ${this.#names.get(form)}]`) : text;
  }
}

function secretIn(name: string, value: string, choice: boolean | undefined): string | undefined {
  if (choice !== undefined) return choice ? value : undefined;
  // A runtime that is itself an effect's program has these in its environment, and receipts quote them.
  if (/^RESTITCH_(IDEMPOTENCY|WRITE)_KEY$/.test(name)) return undefined;
  const isNamed = secretName.test(name) && !(isAbsolute(value) && existsSync(value));
  const secret = isNamed ? value : passwordInUrl.exec(value)?.[1];
  return secret && !isCommonplace(secret) ? secret : undefined;
}

/** As it is, inside a JSON string, in a URL, and line by line if it has several, as a private key does. */
function formsOf(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  const lines = secret.split(/\s*\n\s*/).filter((line) => line.length >= 16);
  return [secret, inJson, inJson.replaceAll("/", "\\/"), encodeURIComponent(secret), unescapeUrl(secret), ...lines];
}

function unescapeUrl(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
