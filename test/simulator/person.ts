import type { Json, Patch, Plan, Run, RunResult } from "../../src/index.ts";
import { constraintIds, drawTraits, traitsOf } from "./plan.ts";
import type { Service } from "./service.ts";
import type { World } from "./world.ts";

/** A command as its sender knows it. `tag` is how it can be found in the journal. */
export interface Sent {
  tag: string;
  type: "correct" | "invalidate" | "suspect" | "answer" | "patch" | "cancel";
  id?: string;
  value?: Json;
  patch?: Patch;
  /** It stays `unknown` if the sender died, or heard only that the store was out of reach. */
  outcome: "unknown" | "acknowledged" | "refused";
}

const refusals = ["conflict", "run_cancelled", "unknown_node", "unknown_question", "invalid_patch"];
const silences = ["store_unavailable", "runtime_closed"];

/** Sends commands at the worst of times, and when all is calm answers and resolves truthfully. */
export class Person {
  readonly sent: Sent[] = [];
  readonly #world: World;
  readonly #service: Service;
  readonly #plan: Plan;

  constructor(world: World, service: Service, plan: Plan) {
    this.#world = world;
    this.#service = service;
    this.#plan = plan;
  }

  /** One command, chosen from a view that may be out of date. */
  meddle(run: Run): Promise<void> {
    const { random } = this.#world;
    const view = run.view.getSnapshot();
    const anyTask = random.pick(Object.keys(view.tasks));
    const fact = random.pick(["f0", "f0", "f1"]);
    if (view.questions.length > 0 && random.chance(0.6)) return this.answer(run, random.pick(view.questions));
    const roll = random.below(100);
    if (roll < 40) return this.#correct(run, fact, random.below(3));
    if (roll < 52) return this.#correct(run, random.pick(constraintIds), random.below(3));
    if (roll < 64) {
      const isList = this.#plan.tasks.some((each) => each.id === anyTask && traitsOf(each).isList);
      return this.#correct(run, anyTask, isList ? [{ key: "a", value: 1 }] : 1);
    }
    if (roll < 78) return this.invalidate(run, random.chance(0.25) ? fact : anyTask, random.chance(0.2));
    if (roll < 85) {
      const id = random.chance(0.25) ? fact : anyTask;
      return this.#send({ type: "suspect", id }, () => run.suspect(id));
    }
    if (roll < 97) return this.#patch(run, view.planVersion);
    return this.#send({ type: "cancel" }, (reason) => run.cancel({ reason, compensate: random.chance(0.6) }));
  }

  answer(run: Run, { id, task, data, schema }: RunResult["questions"][number]): Promise<void> {
    const { random } = this.#world;
    const isFact = this.#plan.facts?.[task] !== undefined;
    const value = isFact ? random.below(3) : schema ? random.chance(0.8) : `${data} ${this.sent.length}`;
    return this.#send({ type: "answer", id, value }, () => run.answer(id, value));
  }

  invalidate(run: Run, id: string, diagnose = false): Promise<void> {
    return this.#send({ type: "invalidate", id }, (tag) => run.invalidate(id, { evidence: [tag], diagnose }));
  }

  /** Settles an effect by looking at the service. That tells the truth only while no call is under way. */
  resolve(run: Run, { id, task, status, receipt }: RunResult["effects"][number]): Promise<void> {
    const write = this.#service.liveWrite(id);
    const say = (outcome: Parameters<Run["resolveEffect"]>[1]["outcome"]): Promise<void> => {
      this.#world.count(`resolutions: ${outcome}`);
      this.#world.trace(`the person resolves ${id} as ${outcome}`);
      return run.resolveEffect(id, { outcome, receipt: write?.receipt });
    };
    if (receipt === undefined) return say(write ? "done" : "absent");
    if (!write) return say("done");
    const outcome = this.#world.random.pick(["keep", "redo", write.kind.compensates ? "retry" : "absent"] as const);
    // A write that nothing calls for has no successor to make, so `redo` only leaves it.
    const hasEnded = ["verified", "skipped", undefined].includes(run.view.getSnapshot().tasks[task]?.status);
    if (outcome === "keep" || (outcome === "redo" && status !== "open" && hasEnded)) write.isKept = true;
    // The person takes the write back by hand.
    else if (outcome !== "retry") write.isLive = false;
    return say(status === "open" && outcome === "redo" ? "done" : outcome);
  }

  #correct(run: Run, id: string, value: Json): Promise<void> {
    return this.#send({ type: "correct", id, value }, (tag) => run.correct(id, value, { evidence: [tag] }));
  }

  #patch(run: Run, baseVersion: number): Promise<void> {
    const { random } = this.#world;
    const task = random.pick(this.#plan.tasks);
    const input = drawTraits(random) as Json;
    const edit = random.pick<Partial<Patch>>([
      { update: [{ id: task.id, input: { ...drawTraits(random), isList: traitsOf(task).isList } as Json }] },
      { add: [{ id: "extra", assignee: "plain", input, dependsOn: [task.id] }] },
      { remove: [random.pick(["extra", `t${this.#plan.tasks.length - 1}`])] },
    ]);
    const patch: Patch = { baseVersion, reason: "A change of mind.", evidence: [this.#nextTag], ...edit };
    return this.#send({ type: "patch", patch }, () => run.patch(patch));
  }

  get #nextTag(): string {
    return `command${this.sent.length}`;
  }

  async #send(command: Omit<Sent, "tag" | "outcome">, send: (tag: string) => Promise<unknown>): Promise<void> {
    const world = this.#world;
    const sent: Sent = { ...command, tag: this.#nextTag, outcome: "unknown" };
    this.sent.push(sent);
    world.trace(`the person sends ${JSON.stringify(sent)}`);
    try {
      await send(sent.tag);
      sent.outcome = "acknowledged";
      world.count(`commands: ${sent.type}`);
    } catch (error) {
      const { code = "", stack } = error as { code?: string; stack?: string };
      if (refusals.includes(code)) sent.outcome = "refused";
      else world.check(silences.includes(code), "no unexpected error", () => `${sent.tag}: ${stack}`);
    }
    world.trace(`${sent.tag} is ${sent.outcome}`);
  }
}
