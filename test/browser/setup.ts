import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { bundle, launchChromium, serveScript } from "../support/browser.ts";

export const patiently = { timeout: 40_000 };

/** Starts Chromium and serves page.ts for the tests of one `describe`. Gives a function that opens a fresh profile. */
export function useBrowser() {
  const shared = {};
  beforeAll(async () => {
    shared.browser = await launchChromium();
    shared.site = await serveScript(await bundle(fileURLToPath(new URL("page.ts", import.meta.url))));
  });
  afterAll(async () => {
    await shared.browser?.close();
    shared.site?.close();
  });
  return async () => {
    const context = await shared.browser.newContext();
    onTestFinished(() => context.close());
    async function openTab(url = shared.site.url) {
      const page = await context.newPage();
      await page.goto(url);
      return page;
    }
    return { context, url: shared.site.url, openTab };
  };
}
