import { expect, test, vi } from "vitest";
import { modelCoordinator } from "../../src/agents/index.ts";
import { runTeam } from "../../src/team/index.ts";
import { serve, ticketService } from "../agents/support.ts";

const goal = "Read, then deploy";

test.each([
  ["its assignee", { id: "a", assignee: "deploy" }],
  ["its id", { id: "deploy" }],
  ["its reviewer", { id: "read", review: { assignee: "deploy" } }],
  ["an alternative", { id: "read", alternatives: ["deploy"] }],
])("a coordinator's task cannot reach a worker outside allow.workers as %s", async (_, task) => {
  const [read, deploy] = [vi.fn(), vi.fn()];
  const workers = { read, deploy, coordinator: () => [task] };
  const { success, error } = await runTeam({ workers, allow: { workers: ["read"] } }, goal);
  expect([success, read.mock.calls, deploy.mock.calls]).toEqual([false, [], []]);
  expect(error).toContain('the worker "deploy"');
});

test.each([{ workers: ["read"] }, { effects: [] }])(
  "under %j, neither a model nor the shortcut picks it",
  async (allow) => {
    const planFor = (assignee) => JSON.stringify([{ title: "Do", description: "Do.", assignee }]);
    const { model, requests } = await serve([planFor("deploy"), planFor("read"), "All done."]);
    const deploy = { description: "Ships to production", effects: [ticketService().effect], run: vi.fn() };
    const team = { workers: { deploy, read: () => "read", coordinator: modelCoordinator({ model }) }, allow };
    expect(await runTeam(team, goal)).toMatchObject({ success: true, outputs: { do: "read" } });
    expect(requests[0].prompt).not.toContain("Ships");
    expect((await runTeam(team, "Deploy to production")).outputs).toEqual({ answer: "read" });
    expect(deploy.run).not.toHaveBeenCalled();
  },
);
