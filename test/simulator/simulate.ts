import { isDeepStrictEqual } from "node:util";
import { type JournalEvent, type Plan, type RunResult, replay } from "../../src/index.ts";
import { Audit } from "./audit.ts";
import { Cluster, runId } from "./cluster.ts";
import { leaseTtlMs } from "./disk.ts";
import { checkOutcome } from "./outcome.ts";
import { Person } from "./person.ts";
import { drawEffectKinds, drawPlan } from "./plan.ts";
import { Service } from "./service.ts";
import { Workers } from "./workers.ts";
import { type FaultKind, faultKinds, World } from "./world.ts";

/** The highest rate of each fault. A storm has some of the kinds only, so that no kind drowns out the others. */
const worstRates: Record<FaultKind, number> = {
  crash: 0.04,
  powerLoss: 0.02,
  storeError: 0.05,
  slowStore: 0.3,
  pause: 0.04,
  network: 0.6,
  worker: 0.6,
};
const maxVisits = 100;
const maxRepairs = 6;

/** Plays one seed: storms of faults and commands, each followed by a calm in which the run must settle. */
export async function simulate(seed: number, print?: (line: string) => void): Promise<World> {
  const world = new World(seed, print);
  await world.play(new Story(world).tell());
  return world;
}

class Story {
  readonly #world: World;
  readonly #plan: Plan;
  readonly #cluster: Cluster;
  readonly #service: Service;
  readonly #workers: Workers;
  readonly #person: Person;

  constructor(world: World) {
    const { random } = world;
    const kinds = drawEffectKinds(random);
    const concurrency = random.pick([1, 2, 8]);
    this.#world = world;
    this.#plan = drawPlan(random);
    this.#cluster = new Cluster(world, this.#plan, (process) => ({
      ...this.#workers.optionsFor(process),
      concurrency,
    }));
    this.#service = new Service(world, this.#cluster.disk);
    this.#workers = new Workers(world, this.#service, kinds);
    this.#person = new Person(world, this.#service, this.#plan);
    world.trace(`concurrency ${concurrency}`, () => kinds.map((kind) => JSON.stringify(kind)));
  }

  async tell(): Promise<void> {
    const world = this.#world;
    const { disk } = this.#cluster;
    const audit = new Audit(world, this.#plan, this.#person.sent, this.#workers.proposals);
    void this.#cluster.boot();
    if (world.random.chance(0.6)) world.after(world.random.below(200), () => void this.#cluster.boot());
    let result: RunResult;
    let storms = world.random.pick([1, 1, 2]);
    do {
      await this.#storm();
      result = await this.#calm();
      checkOutcome(world, this.#service, audit.read(disk.journal), result);
    } while (--storms > 0 && result.status !== "cancelled");
    await this.#checkReplay(result);
    world.count(`runs ${result.status}`);
    for (const event of disk.journal) {
      const feature = featureOf(event);
      if (feature) world.count(feature);
    }
  }

  async #storm(): Promise<void> {
    const world = this.#world;
    const { random } = world;
    for (const kind of faultKinds) world.rates[kind] = random.chance(0.5) ? worstRates[kind] / random.between(1, 3) : 0;
    world.trace(`a storm begins: ${JSON.stringify(world.rates)}`);
    for (let turns = random.between(2, 7); turns > 0; turns--) {
      await world.sleep(random.below(random.pick([5, 80, 80, 400, 900])));
      const member = random.pick(this.#cluster.ready);
      if (!member) continue;
      if (random.chance(0.75)) void this.#person.meddle(member.run);
      else if (random.chance(0.2)) void this.#cluster.shutDown(member);
      else if (world.rates.pause) member.process.pause(random.below(leaseTtlMs * 3));
      else if (world.rates.powerLoss) this.#cluster.cutPower();
      else if (world.rates.crash) this.#cluster.crash(member.process);
    }
    await world.sleep(random.below(600));
    world.rates = {};
    world.trace("the faults stop");
    await world.sleep(1);
  }

  /** The person visits the run whenever it settles, until it needs nothing more. */
  async #calm(): Promise<RunResult> {
    const world = this.#world;
    const person = this.#person;
    const { disk } = this.#cluster;
    const hasMail = async () => (await disk.store.inbox(runId)).length > 0;
    for (let visits = 0, repairs = 0; visits < maxVisits; visits++) {
      while (!this.#cluster.isHealthy) await world.sleep(100);
      const { run, runtime } = world.random.pick(this.#cluster.ready);
      // A sender that died leaves its message to whoever drives next.
      if (await hasMail()) await world.sleep(100).then(() => runtime.restore(runId).catch(unlessFromStorm));
      const result = await run.settled().catch(unlessFromStorm);
      if (!result) continue;
      const seq = run.view.getSnapshot().seq;
      do await world.sleep(this.#service.isQuiet ? 1 : 100);
      while (!this.#service.isQuiet);
      if (seq !== disk.journal.length || (await hasMail())) continue;

      const effect = result.effects.find(({ status }) => status === "needsPerson" || status === "open");
      const failed = Object.entries(result.tasks).find(
        ([, { status, error }]) => status === "failed" && !(error?.kind === "budget" && this.#hasHardLimit),
      );
      if (effect) await person.resolve(run, effect);
      else if (result.questions[0]) await Promise.all(result.questions.map((question) => person.answer(run, question)));
      else if (result.status === "waiting") break;
      else if (!failed || result.status === "cancelled") return result;
      else if (repairs++ < maxRepairs) await person.invalidate(run, failed[0]);
      else {
        const { kind, message } = failed[1].error ?? {};
        world.check(
          kind === "expired" || this.#hasHardLimit,
          "settles",
          () => `${failed[0]} keeps failing without a fault: ${message}`,
        );
        return result;
      }
    }
    const { tasks, effects } = await world.random.pick(this.#cluster.ready).run.result();
    world.fail("settles", `The run does not end, whatever a person does: ${JSON.stringify({ tasks, effects })}`);
    return new Promise(() => {});
  }

  /** Whether the budget has a limit that a person's invalidation does not renew. */
  get #hasHardLimit(): boolean {
    const { cost, tasks, maxDurationMs } = this.#plan.budget ?? {};
    return (cost ?? tasks ?? maxDurationMs) !== undefined;
  }

  async #checkReplay(result: RunResult): Promise<void> {
    const world = this.#world;
    const { journal } = this.#cluster.disk;
    const activity = () => [this.#workers.calls, this.#service.writes.length, journal.length].join();
    const before = activity();
    const replayed = replay(journal);
    const reopened = await this.#cluster.spawn().runtime.open(runId);
    const id = world.random.pick(Object.keys(result.tasks));
    const same = (what: string, ...[a, b]: unknown[]) =>
      world.check(isDeepStrictEqual(a, b), "replay", () => `${what}: ${JSON.stringify(a)} ${JSON.stringify(b)}`);
    same("The journal and the live run differ", { ...replayed }, result);
    same("The journal and the snapshot differ", { ...replayed }, await reopened.result());
    if (id) same("The journal and the snapshot explain otherwise", replayed.explain(id), await reopened.explain(id));
    same("Replaying called something", activity(), before);
    const { cost } = result.spent;
    world.check(cost <= this.#workers.cost.reported, "exactly once", () => `Spend was counted twice: ${cost}.`);
  }
}

/** The error of a store call that failed in the storm can reach a caller after it. */
function unlessFromStorm(error: { code?: string }): undefined {
  if (error.code !== "store_unavailable") throw error;
}

/** The name under which an event counts towards coverage, if it does. */
function featureOf(event: JournalEvent): string | undefined {
  switch (event.type) {
    case "recovery.decided":
      return `recoveries: ${event.action}`;
    case "effect.done":
    case "effect.absent":
      return event.by === "reconcile" ? `reconciled as ${event.type.slice("effect.".length)}` : undefined;
    case "plan.patched":
      return `patches by a ${event.by}`;
    case "task.inputsSettled":
      return event.same ? "early cutoffs" : undefined;
    case "task.gaveUp":
      return event.failure.kind === "budget" ? "stops for budget" : undefined;
    default:
      return features[event.type];
  }
}

const features: Partial<Record<JournalEvent["type"], string>> = {
  "run.restoring": "restores",
  "result.late": "late results",
  "effect.resent": "resends",
  "effect.kept": "kept writes",
  "task.expired": "expiries",
  "task.expanded": "expansions",
  "task.skipped": "skips",
  "question.expired": "expired questions",
  "question.withdrawn": "withdrawn questions",
  "replan.failed": "refused proposals",
};
