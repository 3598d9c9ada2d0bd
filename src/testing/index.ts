export { type FakeClock, fakeClock } from "./clock.ts";
export type { Fault } from "./faults.ts";
export { runScenario, type Scenario } from "./scenario.ts";
export { type ScenarioReport, type Summary, summarize } from "./score.ts";
export { type TestOptions, type TestRun, testRun } from "./test-run.ts";
