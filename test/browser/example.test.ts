import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import { hasChromium } from "../support/browser.ts";
import { useBrowser } from "./setup.ts";

describe.skipIf(!hasChromium)("the browser example", () => {
  const newProfile = useBrowser();

  test("it survives a reload while it waits, and a correction redoes only the search and the ranking", async () => {
    const server = spawn(process.execPath, ["--import", "tsx", "examples/browser/serve.ts"], {
      env: { ...process.env, PORT: "0" },
    });
    onTestFinished(() => void server.kill());
    const [url] = /http:\S+/.exec(String(await once(server.stdout, "data")));
    const page = await (await newProfile()).openTab(url);

    await page.getByRole("button", { name: /Alpine shell/ }).waitFor();
    await page.getByLabel("Budget").fill("300");
    await page.getByRole("button", { name: "Correct" }).click();
    await page.getByRole("button", { name: /Trail rain jacket/ }).waitFor();
    await page.reload();
    await page.getByRole("button", { name: /Trail rain jacket/ }).click();
    await page.getByText("You chose the Trail rain jacket.").waitFor();

    const starts = await page.locator("tr td:last-child").allTextContents();
    expect(starts.slice(0, 5).map((text) => Number.parseInt(text, 10))).toEqual([1, 1, 1, 2, 2]);
  }, 120_000);
});
