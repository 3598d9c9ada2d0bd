import { type Inputs, isSeenByUser, type Step } from "./trial.ts";
import { concurrency, type Ending, type World } from "./world.ts";

/** As many as Restitch has by default. */
const attempts = 3;

/**
 * A plain executor with checkpoints. It runs the same checks, moves to a task's alternative after a failure, and
 * looks a write up by its content before making it.
 */
class Executor {
  readonly done = new Map<string, string>();
  readonly failures = new Map<string, number>();
  readonly #world: World;
  readonly #written = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  /** Runs what is not done, until nothing is ready, the process is killed, or a failure ends the pass. */
  async pass(onFailure: "retry" | "stop"): Promise<"ended" | "failed" | "killed"> {
    const world = this.#world;
    const running = new Map<string, Promise<unknown>>();
    const life: { end?: "failed" | "killed" } = {};
    world.kill = () => {
      life.end = "killed";
    };
    const isReady = ({ id, dependsOn }: Step): boolean =>
      !this.done.has(id) &&
      !running.has(id) &&
      (this.failures.get(id) ?? 0) < attempts &&
      dependsOn.every((each) => this.done.has(each) || each in world.facts);
    while (!life.end) {
      for (const step of [...world.trial.steps.values()].filter(isReady).slice(0, concurrency - running.size)) {
        const attempt = this.#attempt(step, life).catch(() => {
          if (life.end) return;
          this.failures.set(step.id, (this.failures.get(step.id) ?? 0) + 1);
          if (onFailure === "stop") life.end = "failed";
        });
        running.set(
          step.id,
          attempt.finally(() => running.delete(step.id)),
        );
      }
      if (running.size === 0) break;
      await Promise.race(running.values());
    }
    return life.end ?? "ended";
  }

  /** Forgets all results and undoes all writes. */
  reset(): void {
    this.done.clear();
    for (const key of this.#written) this.#world.undo(key);
  }

  ending(rootCauses: string[]): Ending {
    const completed = this.done.size === this.#world.trial.steps.size;
    return { completed, outputs: Object.fromEntries(this.done), rootCauses };
  }

  async #attempt(step: Step, life: { end?: string }): Promise<void> {
    const world = this.#world;
    const { id, dependsOn, hasAlternative } = step;
    const inputs: Inputs = Object.fromEntries(
      dependsOn.map((each) => [each, this.done.get(each) ?? world.facts[each] ?? null]),
    );
    const value = await world.work(step, inputs, hasAlternative && this.failures.has(id));
    if (life.end) return;
    const key = `${id}:${value}`;
    if (step.writes && !world.has(key)) {
      this.#written.add(key);
      world.write({ task: id, value }, key);
    }
    if (step.hasCheck && !(await world.check(step, inputs, value))) throw new Error("The check failed.");
    if (!life.end) this.done.set(id, value);
  }
}

/** Runs again only the task that failed, was cut off, or gave the result that the user objects to. */
export async function retryFailed(world: World): Promise<Ending> {
  const executor = new Executor(world);
  const pass = () => world.clock.until(executor.pass("retry"));
  while ((await pass()) === "killed");
  if (!isSeenByUser(world.trial.kind)) return executor.ending([...executor.failures.keys()]);
  world.review();
  executor.done.delete(world.trial.witness);
  await pass();
  return executor.ending([world.trial.witness]);
}

/** On any failure, crash or objection, undoes every write and starts from the top. */
export async function restartAll(world: World): Promise<Ending> {
  const executor = new Executor(world);
  const pass = () => world.clock.until(executor.pass("stop"));
  for (let runs = 1; (await pass()) !== "ended" && runs < attempts; runs++) executor.reset();
  if (isSeenByUser(world.trial.kind)) {
    world.review();
    executor.reset();
    await pass();
  }
  return executor.ending([]);
}
