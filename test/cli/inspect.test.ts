import { expect, test } from "vitest";
import { config, project, shop, until } from "./project.ts";

async function waiting() {
  const { start } = project({ "plan.json": shop, "restitch.config.mjs": config });
  const process = start("run", "plan.json", "--inspect");
  let said = "";
  process.child.stderr.on("data", (chunk) => {
    said += chunk;
  });
  await until(() => expect(said).toMatch(/http:\S+\n/));
  return { ...process, url: new URL(/http:\S+/.exec(said)[0]) };
}

test("--inspect waits for an inspector on loopback, and sends it the whole run", async () => {
  const { url, done } = await waiting();
  url.pathname = "/messages";
  const lines = (await (await fetch(url)).text()).split("\n").filter((line) => line.startsWith("data: "));
  const messages = lines.map((line) => JSON.parse(line.slice(6)));
  expect(messages.filter(({ type }) => type === "@xstate.actor").map(({ name }) => name)).toEqual([
    "supervisor",
    "budget",
    "profile",
    "search",
    "rank",
  ]);
  expect(messages.some(({ event }) => event?.type === "run.settled")).toBe(true);
  expect((await done).code).toBe(0);
});

test("Ctrl-C ends the wait for an inspector", async () => {
  const { child, done } = await waiting();
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
});
