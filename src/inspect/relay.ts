import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { RestitchError } from "../../machines/model/errors.ts";
import { admit, newToken, Refusal } from "../node/loopback.ts";
import { Feed, statelyUrl } from "./feed.ts";
import { Stream } from "./stream.ts";

export interface Relay {
  url: string;
  inspect: Feed["inspect"];
  /** Resolves when an inspector has loaded and is listening. */
  connected: Promise<void>;
  close(): Promise<void>;
}

const pageFor = (inspector: URL): string => `<!doctype html>
<meta charset="utf-8"><title>Restitch inspector</title>
<style>body { margin: 0 } iframe { display: block; width: 100vw; height: 100vh; border: 0 }</style>
<iframe title="Stately inspector" referrerpolicy="no-referrer"></iframe>
<script>
  const frame = document.querySelector("iframe");
  const inspector = new URL(${JSON.stringify(inspector.href).replaceAll("<", "\\u003c")});
  let messages;
  addEventListener("message", ({ data, source }) => {
    if (source !== frame.contentWindow || data?.type !== "@statelyai.connected") return;
    messages?.close();
    messages = new EventSource("/messages" + location.search);
    messages.onmessage = ({ data }) => source.postMessage(JSON.parse(data), inspector.origin);
    messages.addEventListener("end", () => messages.close());
  });
  frame.src = inspector;
</script>`;

/** Passes a Node process's actors to the inspector's page. Stately's own server listens on every interface, unchecked. */
export async function startRelay(inspectorUrl: string = statelyUrl): Promise<Relay> {
  if (!URL.canParse(inspectorUrl) || !/^https?:/i.test(inspectorUrl)) {
    throw new RestitchError("invalid_argument", "The inspector's address must be an http or https URL.");
  }
  const feed = new Feed();
  const token = newToken();
  const streams = new Set<Stream>();
  const server = createServer((request, response) => {
    response.setHeader("cache-control", "no-store").setHeader("referrer-policy", "no-referrer");
    try {
      if (admit(request, token).pathname === "/messages") stream(response);
      else response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end(pageFor(new URL(inspectorUrl)));
    } catch (error) {
      response
        .writeHead(error instanceof Refusal ? error.status : 400, { "content-type": "text/plain" })
        .end((error as Error).message);
    }
  });

  function stream(response: ServerResponse): void {
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    const opened = new Stream(feed, response);
    streams.add(opened);
    response.once("close", () => streams.delete(opened));
    server.emit("inspector");
  }

  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    inspect: feed.inspect,
    connected: once(server, "inspector").then(() => {}),
    async close() {
      // The client sends each message from a timer of its own, and these come first.
      await sleep(1);
      await Promise.all([...streams].map((each) => each.end()));
      server.close().closeAllConnections();
    },
  };
}
