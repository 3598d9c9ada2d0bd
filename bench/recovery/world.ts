import { type Json, TaskFailure } from "restitch";
import { fakeClock } from "restitch/testing";
import {
  compute,
  facts,
  type Inputs,
  isSeenByUser,
  right,
  type Step,
  spoilsValue,
  type Trial,
  wrong,
} from "./trial.ts";

export const concurrency = 8;

export interface Write {
  task: string;
  value: string;
}

/** What a strategy ends with. */
export interface Ending {
  completed: boolean;
  /** The results that it presents as good. */
  outputs: Record<string, Json>;
  /** The nodes that it held to be at fault. */
  rootCauses: string[];
}

export interface Measures {
  recovered: boolean;
  foundRootCause: boolean;
  dirty: number;
  duplicates: number;
  redone: number;
  minimum: number;
  checks: number;
}

const httpError = (status: number): Error => Object.assign(new Error(`HTTP ${status}`), { status });

/** The workers, checks and outside service of a trial. It plays the fault and keeps the score, whoever calls it. */
export class World {
  readonly trial: Trial;
  readonly clock = fakeClock();
  readonly facts: Inputs;
  /** The writes that stand, by their caller's key. The service takes each request as a new one. */
  readonly #live: (Write & { key: string })[] = [];
  readonly #calls: { task: string; isSpoilt: boolean; isOver: boolean }[] = [];
  #reading: string;
  #strikes = 0;
  #checks = 0;
  #duplicates = 0;
  #minimum: number | undefined;
  /** Set by the strategy: kills its process. */
  kill: () => void = () => {};

  constructor(trial: Trial) {
    this.trial = trial;
    this.facts = Object.fromEntries(facts.map((id) => [id, id === trial.root ? wrong : right]));
    this.#reading = spoilsValue(trial.kind) ? wrong : right;
  }

  async work(step: Step, inputs: Inputs, isAlternative: boolean): Promise<string> {
    const { kind, root, witness, times, truth } = this.trial;
    const isRoot = step.id === root;
    const reading = isRoot ? this.#reading : right;
    const isMisled = step.dependsOn.some((id) => inputs[id] !== truth.get(id));
    const call = { task: step.id, isSpoilt: isMisled || reading === wrong, isOver: false };
    this.#calls.push(call);
    await this.clock.sleep(step.ms);
    if (isRoot && !step.hasCheck) this.#reading = right;

    if (isRoot && kind === "crash" && this.#strikes++ === 0) {
      this.#show(this.#calls.filter((each) => !each.isOver).length);
      this.kill();
    }
    call.isOver = true;
    if (isRoot && kind === "blip" && this.#strikes++ < times) this.#fail(httpError(503), times);
    if (isRoot && kind === "outage" && !isAlternative) this.#fail(httpError(404), 1);
    if (isRoot && kind === "forbidden") this.#fail(httpError(403), 0);
    if (isRoot && kind === "botched" && this.#strikes++ === 0) {
      this.#show(1);
      return "botched";
    }
    if (step.id === witness && isMisled && !isSeenByUser(kind)) {
      const message = "The inputs do not add up.";
      this.#fail(kind === "blamed" ? new TaskFailure("upstream", message, { blame: root }) : new Error(message));
    }
    return compute(step, inputs, reading);
  }

  /** The source of a wrong value is put right just after the value has passed, so only a second check can see it. */
  async check(step: Step, inputs: Inputs, value: unknown): Promise<boolean> {
    this.#checks++;
    await this.clock.sleep(step.ms / 10);
    const isRoot = step.id === this.trial.root;
    const passes = value === compute(step, inputs, isRoot ? this.#reading : right);
    if (isRoot) this.#reading = right;
    return passes;
  }

  /** The user sees the finished run, and corrects the fact if that is the fault. */
  review(): void {
    this.#show();
    if (this.trial.kind === "corrected") this.facts[this.trial.root] = right;
  }

  write(write: Write, key: string): void {
    if (this.#live.some(({ task }) => task === write.task)) this.#duplicates++;
    this.#live.push({ ...write, key });
    if (this.trial.kind === "lostReply" && write.task === this.trial.root && this.#strikes++ === 0)
      this.#fail(Object.assign(new Error("The connection was reset."), { code: "ECONNRESET" }), 0);
  }

  has(key: string): boolean {
    return this.#live.some((write) => write.key === key);
  }

  undo(key: string): void {
    const index = this.#live.findIndex((write) => write.key === key);
    if (index >= 0) this.#live.splice(index, 1);
  }

  measure({ completed, outputs, rootCauses }: Ending): Measures {
    const { seed, steps, truth, root } = this.trial;
    if (this.#minimum === undefined) throw new Error(`The fault of seed ${seed} never showed.`);
    const writers = [...steps.values()].filter((step) => step.writes);
    const isOutsideRight =
      this.#live.length === writers.length &&
      writers.every(({ id }) => this.#live.some(({ task, value }) => task === id && value === truth.get(id)));
    return {
      recovered: completed && isOutsideRight && [...steps.keys()].every((id) => outputs[id] === truth.get(id)),
      foundRootCause: rootCauses.length === 1 && rootCauses[0] === root,
      dirty: Object.entries(outputs).filter(([id, value]) => value !== truth.get(id)).length,
      duplicates: this.#duplicates,
      redone: this.#calls.length - new Set(this.#calls.map((call) => call.task)).size,
      minimum: this.#minimum,
      checks: this.#checks,
    };
  }

  /**
   * The minimum is fixed the moment the fault first shows: the calls that it forces to be repeated, or for a wrong
   * value the tasks begun on it so far. Whatever is wasted later counts against the strategy.
   */
  #show(forced = new Set(this.#calls.filter((call) => call.isSpoilt).map((call) => call.task)).size): void {
    this.#minimum ??= forced;
  }

  #fail(error: Error, forced?: number): never {
    this.#show(forced);
    throw error;
  }
}
