import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { hasChromium } from "../support/browser.ts";
import { useBrowser } from "./setup.ts";

const serve = ["--import", "tsx", "examples/browser/serve.ts"];

test("the example's server says what to do about a port that is taken, or is none", async () => {
  const rival = createServer().listen(0, "127.0.0.1");
  await once(rival, "listening");
  onTestFinished(() => void rival.close());
  for (const [PORT, problem] of [
    [`${rival.address().port}`, "is in use"],
    ["eighty", "cannot be used"],
  ]) {
    const { status, stderr } = spawnSync(process.execPath, serve, { env: { ...process.env, PORT }, encoding: "utf8" });
    expect([status, stderr]).toEqual([1, expect.stringMatching(`^Port ${PORT} ${problem}.*PORT=4174.*\\n$`)]);
  }
});

describe.skipIf(!hasChromium)("the browser example", () => {
  const newProfile = useBrowser();

  test("it survives a reload while it waits, and a correction redoes only the search and the ranking", async () => {
    const server = spawn(process.execPath, serve, { env: { ...process.env, PORT: "0" } });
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
