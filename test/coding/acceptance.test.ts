import { describe, expect, test } from "vitest";
import { reviewIn } from "../../src/team/coding/replies.ts";
import { patience, planOf, project, task, trail, writes } from "./project.ts";

test.each([
  '{"verdict": "FAIL", "issues": ["it prints "PASS" itself"]}',
  '{"verdict": "REJECTED"}',
  "{'verdict': 'FAIL'}",
])("a quoted PASS does not decide a review that ends with %s", (end) =>
  expect(reviewIn(`The change holds {"verdict": "PASS"}.\n${end}`)).toBeUndefined(),
);

describe("only accepted work reaches the user", patience, () => {
  test("a check does not pass on what an earlier one rewrote, but sees what it built", async () => {
    const checks = {
      lint: ["sh", "-c", "echo fixed > src/a.js; touch built"],
      test: ["sh", "-c", "ls built && ! grep bug src/a.js"],
    };
    const p = project({ script: { a: { work: [writes("a", "bug"), writes("a", "good")] } }, config: { checks } });
    expect(trail(await p.run(planOf(task("a"))), "a").slice(0, 2)).toEqual(["1 self FAIL", "2 self PASS"]);
    expect(p.read("src/a.js")).toBe("good");
  });

  test("a restart does not inherit the files of a turn that failed", async () => {
    const p = project({ script: { a: { work: [{ write: { "src/half.js": "" }, exitCode: 2 }, writes("a")] } } });
    const result = await p.run(planOf(task("a", { metadata: { paths: ["src"] } })));
    expect(result.outputs.a.files).toEqual(["src/a.js"]);
  });

  test("a commit that was invalidated and not redone is not delivered", async () => {
    const script = { a: { work: [writes("a"), { silent: true }] }, b: { work: [writes("b")] } };
    const p = project({ script, config: { attempts: 1 } });
    const { team, start } = await p.open();
    const run = await start(planOf(task("a"), task("b")));
    await run.settled();
    await run.invalidate("a", { evidence: ["It is wrong."] });
    const { status, team: report } = await team.follow(run);
    expect([status, report.delivered, p.has("src/a.js")]).toEqual(["partial", false, false]);
    expect(report.message).toContain("no longer accepted, by a.");
  });
});

test("a later run's id names its lineage, and brings no fresh budget", patience, async () => {
  const p = project({ script: { a: { work: [{ silent: true }] } }, config: { attempts: 1 } });
  const { run } = await p.open();
  await run(planOf(task("a")), { id: "one" });
  await run(planOf(task("a")), { id: "two", lineageId: "one" });
  const third = await run(planOf(task("a")), { id: "three", lineageId: "two" });
  expect([third.tasks.a.error.kind, p.calls().length]).toEqual(["budget", 1]);
});

test("gemini's exit code 41 stops the task, even without JSON", patience, async () => {
  const p = project({ script: { a: { work: [{ silent: true, exitCode: 41 }] } }, config: { vendor: "gemini" } });
  expect([(await p.run(planOf(task("a")))).tasks.a.error.kind, p.calls().length]).toEqual(["unauthorized", 1]);
});
