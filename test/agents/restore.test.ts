import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { apiKey, node, scratch, serve } from "./support.ts";

test.each(["anthropic", "openai"])(
  "a tool loop killed after its third model call and first write repeats no request and no write (%s)",
  async (provider) => {
    const turns = [
      ["read", "first"],
      ["write", "second"],
      ["read", "third"],
      ["write", "fourth"],
    ];
    const { url, requests, tokens } = await serve(({ results }) => {
      const [name, text] = turns[results.length] ?? [];
      return name ? { calls: [{ name, input: { text } }] } : results.join();
    });
    const folder = scratch();
    const prefix = provider.toUpperCase();
    const env = {
      RESTITCH_MODEL: `${provider}:claude-sonnet-4-5`,
      [`${prefix}_BASE_URL`]: url,
      [`${prefix}_API_KEY`]: apiKey,
    };
    const child = (...args) => node(["test/agents/tool-loop-child.ts", folder, ...args], env);
    const outside = () => readFileSync(`${folder}/outside.log`, "utf8").trim().split("\n");

    expect((await child("kill")).signal).toBe("SIGKILL");
    expect([requests.length, outside()]).toEqual([3, ["read first", "write second"]]);

    const result = JSON.parse((await child()).stdout);
    expect(result.outputs.work).toBe("first,written,third,written");
    expect(requests.map(({ results }) => results.length)).toEqual([0, 1, 2, 3, 4]);
    expect(outside()).toEqual(["read first", "write second", "read third", "write fourth"]);
    expect(result.spent).toMatchObject({ attempts: 1, cost: tokens() });
  },
  180_000,
);
