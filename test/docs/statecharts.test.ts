import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { charts, mermaidOf, withCurrentCharts } from "../../scripts/statecharts.ts";

test("the architecture page draws today's machines (npm run update:generated)", async () => {
  const current = withCurrentCharts(readFileSync(new URL("../../docs/architecture.md", import.meta.url), "utf8"));
  for (const chart of charts) expect(current).toContain(mermaidOf(chart));
  await expect(current).toMatchFileSnapshot("../../docs/architecture.md");
});

test("a diagram has each state and each change of state", () => {
  const door = createMachine({
    id: "door",
    initial: "shut",
    on: { "door.slammed": ".shut", "door.painted": {} },
    states: {
      shut: { on: { "door.pushed": "open", "door.pulled": "open", "door.knocked": "shut" } },
      open: { initial: "ajar", states: { ajar: { on: { "door.pushed": "wide" } }, wide: {} } },
    },
  });
  expect(mermaidOf(door)).toBe(`stateDiagram-v2
  accTitle: door
  state "any state" as any
  state open {
    state "ajar" as open_ajar
    state "wide" as open_wide
    [*] --> open_ajar
  }
  [*] --> shut
  any --> shut: slammed
  shut --> open: pulled, pushed
  open_ajar --> open_wide: pushed`);
});
