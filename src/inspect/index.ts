import type { InspectionEvent } from "xstate";
import { RestitchError } from "../../machines/model/errors.ts";
import { Feed, statelyUrl } from "./feed.ts";

export interface InspectorOptions {
  /** Shows the inspector here. By default it opens in a new tab, which a pop-up blocker may stop. */
  iframe?: HTMLIFrameElement;
  /** The inspector's page, by default the one that Stately hosts. */
  url?: string;
}

/** Opens the Stately inspector from a page: `createRuntime({ inspect: statelyInspector() })`. */
export function statelyInspector({
  iframe,
  url = statelyUrl,
}: InspectorOptions = {}): (event: InspectionEvent) => void {
  if (typeof window === "undefined") {
    throw new RestitchError("invalid_config", "statelyInspector() needs a page. In Node, pass --inspect to the CLI.");
  }
  const feed = new Feed();
  const { origin } = new URL(url, window.location.href);
  const tab = iframe ? null : window.open(url, "restitch-inspector");
  iframe?.setAttribute("src", url);
  let stop = (): void => {};
  window.addEventListener("message", ({ data, source }) => {
    const target = iframe?.contentWindow ?? tab;
    if (data?.type !== "@statelyai.connected" || !target || source !== target) return;
    stop();
    // Naming the origin keeps a run's data from any other page that the tab is taken to.
    stop = feed.subscribe((message) => target.postMessage(message, origin));
  });
  return feed.inspect;
}
