import { randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

/** A request that is turned away before it reaches a run. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export const newToken = (): string => randomBytes(24).toString("base64url");

/** Lets in only a request from the server's own page that has the token of its printed URL, and gives its address. */
export function admit({ headers: { host = "", origin }, url = "" }: IncomingMessage, token: string): URL {
  // Another site's name can be pointed at loopback, but these cannot be taken. Any port will do, for SSH tunnels.
  if (!/^(127\.0\.0\.1|localhost)(:\d{1,5})?$/.test(host))
    throw new Refusal(403, "forbidden", "Restitch answers only to 127.0.0.1 and localhost.");
  if (origin !== undefined && origin !== `http://${host}`)
    throw new Refusal(403, "forbidden", "Restitch answers only to its own page.");
  const address = new URL(`http://localhost${url.startsWith("/") ? url : "/"}`);
  const [given, expected] = [Buffer.from(address.searchParams.get("token") ?? ""), Buffer.from(token)];
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
    throw new Refusal(401, "unauthorized", "The token is missing or old. Open the URL that restitch printed.");
  }
  return address;
}
