import { RestitchError } from "../../machines/model/errors.ts";
import type { Relay } from "../inspect/relay.ts";

/** Starts the relay, whose client is an optional peer. */
export async function openInspector(url: string | undefined): Promise<Relay> {
  const { startRelay } = await import("../inspect/relay.ts").catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== "ERR_MODULE_NOT_FOUND") throw cause;
    throw new RestitchError("invalid_config", '--inspect needs a package. Run "npm install @statelyai/inspect".', {
      cause,
    });
  });
  return startRelay(url);
}
