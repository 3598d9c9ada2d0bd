import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createRuntime } from "../../src/index.ts";
import { bound } from "../../src/inspect/bound.ts";
import { statelyInspector } from "../../src/inspect/index.ts";
import { startRelay } from "../../src/inspect/relay.ts";
import { hasChromium } from "../support/browser.ts";
import { patiently, useBrowser } from "./setup.ts";

// More tasks than stay resident when nobody inspects, and more messages than Stately's own buffer keeps.
const leaves = Array.from({ length: 150 }, (_, index) => ({ id: `leaf${index}` }));
const plan = {
  version: 1,
  facts: { f: { value: 1 } },
  tasks: [{ id: "huge", input: Array(1000).fill("x".repeat(5000)) }, ...leaves, { id: "a", dependsOn: ["f"] }],
};

async function messagesIn(page) {
  await expect.poll(() => page.frames().find((frame) => frame.url().endsWith("/inspector")), patiently).toBeDefined();
  const frame = page.frames().find((each) => each.url().endsWith("/inspector"));
  await frame.waitForFunction(() => globalThis.connect);
  await frame.evaluate(() => connect());
  await frame.waitForFunction(() => messages.some(({ event }) => event?.type === "task.inputChanged"));
  return frame.evaluate(() => messages);
}

function expectWholeRun(messages) {
  const actors = messages.filter(({ type }) => type === "@xstate.actor");
  const idOf = (name) => actors.find((actor) => actor.name === name).sessionId;
  expect(actors.map(({ name }) => name).sort()).toEqual(["supervisor", "f", ...plan.tasks.map(({ id }) => id)].sort());
  expect(JSON.parse(actors.at(-1).definition).states).toHaveProperty("quarantined");
  const invalidation = messages.find(
    ({ type, event }) => type === "@xstate.event" && event.type === "task.inputChanged",
  );
  expect(invalidation).toMatchObject({ sourceId: idOf("supervisor"), sessionId: idOf("a") });
  expect(JSON.stringify(messages)).toContain("(5000 characters)");
  expect(Math.max(...messages.map((message) => JSON.stringify(message).length))).toBeLessThan(40_000);
}

test("bounding keeps what an object gives as its JSON", () => {
  expect(bound([new Date(0), new Date(Number.NaN)])).toEqual(["1970-01-01T00:00:00.000Z", null]);
});

// Playwright turns Chromium's pop-up blocker off, so this window stands in for one that has it.
test("a tab that the browser blocked opens at the next click, and misses nothing", async () => {
  const tab = { postMessage: vi.fn() };
  const open = vi.fn().mockReturnValueOnce(null).mockReturnValue(tab);
  const window = Object.assign(new EventTarget(), {
    open,
    location: { href: "http://127.0.0.1/" },
    requestIdleCallback: setImmediate,
  });
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  vi.stubGlobal("window", window);
  const runtime = createRuntime({ workers: { a: () => 1 }, inspect: statelyInspector({ url: "/inspector" }) });
  onTestFinished(async () => {
    await runtime.close();
    vi.unstubAllGlobals();
    warn.mockRestore();
  });
  await (await runtime.start({ version: 1, tasks: [{ id: "a" }] })).settled();
  expect(warn).toHaveBeenCalledWith(expect.stringContaining("Click the page"));

  window.dispatchEvent(new Event("click"));
  window.dispatchEvent(Object.assign(new Event("message"), { data: { type: "@statelyai.connected" }, source: tab }));
  const names = () => tab.postMessage.mock.calls.flatMap(([{ name }]) => name ?? []);
  await expect.poll(names, patiently).toEqual(["supervisor", "a"]);
});

describe.skipIf(!hasChromium)("the Stately inspector", () => {
  const newProfile = useBrowser();

  test("a page's inspector that connects late gets every actor, the invalidation, and a huge value cut short", async () => {
    const page = await (await newProfile()).openTab();
    const status = await page.evaluate(async (plan) => {
      const iframe = document.body.appendChild(document.createElement("iframe"));
      const run = await openRuntime("", { inspect: globalThis.statelyInspector({ iframe, url: "/inspector" }) }).start(
        plan,
      );
      await run.settled();
      await run.correct("f", 2);
      return (await run.settled()).status;
    }, plan);
    expect(status).toBe("completed");
    expectWholeRun(await messagesIn(page));
  });

  test("the relay brings it the same from Node, and only with the token", async () => {
    const { openTab, url } = await newProfile();
    const relay = await startRelay(`${url}/inspector`);
    const workers = { default: (ctx) => ctx.inputs, huge: () => Array(1000).fill("x".repeat(5000)) };
    const runtime = createRuntime({ workers, inspect: relay.inspect });
    onTestFinished(() => runtime.close().then(relay.close));
    const run = await runtime.start(plan);
    await run.settled();
    await run.correct("f", 2);
    await run.settled();

    expectWholeRun(await messagesIn(await openTab(relay.url)));
    expect(new URL(relay.url).hostname).toBe("127.0.0.1");
    expect((await fetch(new URL("/messages", relay.url))).status).toBe(401);
    expect((await fetch(relay.url, { headers: { origin: url } })).status).toBe(403);
  });
});
