import { createHash } from "node:crypto";
import type { Json } from "restitch";
import { type Family, type Job, Random } from "./graphs.ts";

export const faults = {
  blip: "A service answers 503 once or twice",
  outage: "A worker is gone; the task has an alternative",
  botched: "An output fails its own check once",
  lostReply: "A write lands and its reply is lost",
  crash: "The process dies",
  corrected: "A fact is corrected after the run",
  blamed: "A wrong value; a later task blames it",
  unblamed: "A wrong value; a later task only fails",
  complaint: "A wrong value; the user complains of a result",
  traceless: "A wrong value with no check and no blame",
  forbidden: "Access is withdrawn (not recoverable)",
} as const;

export type FaultKind = keyof typeof faults;
export type Inputs = Record<string, Json>;

export interface Step extends Job {
  hasCheck: boolean;
  hasAlternative: boolean;
  writes: boolean;
  /** Its value does not vary with its inputs, so a change stops here. */
  absorbs: boolean;
}

/** One fault in one graph. Every strategy meets the same trial. */
export interface Trial {
  seed: number;
  family: string;
  kind: FaultKind;
  steps: Map<string, Step>;
  /** The true root cause: a step, or for `corrected` a fact. */
  root: string;
  /** Where a wrong value is noticed. */
  witness: string;
  /** How many calls a blip fails. */
  times: number;
  /** What a fresh run without the fault gives, facts included. */
  truth: Map<string, Json>;
}

export const facts = ["fact0", "fact1", "fact2"];
export const [right, wrong] = ["right", "wrong"];
export const isSeenByUser = (kind: FaultKind): boolean => kind === "complaint" || kind === "corrected";
export const spoilsValue = (kind: FaultKind): boolean =>
  isSeenByUser(kind) || ["blamed", "unblamed", "traceless"].includes(kind);

/** A step's value follows from its inputs and from what it reads outside. */
export function compute({ id, dependsOn, absorbs }: Step, inputs: Inputs, reading: string): string {
  const given = absorbs ? [] : dependsOn.map((each) => inputs[each]);
  return createHash("sha1")
    .update(JSON.stringify([id, reading, given]))
    .digest("hex")
    .slice(0, 12);
}

/** All values of a fresh run, in which the node `spoilt` is wrong. */
function evaluate(steps: Map<string, Step>, spoilt?: string): Map<string, Json> {
  const values = new Map<string, Json>(facts.map((id) => [id, id === spoilt ? wrong : right]));
  const visit = (id: string): Json => {
    const step = steps.get(id);
    if (step && !values.has(id)) {
      const inputs = Object.fromEntries(step.dependsOn.map((each) => [each, visit(each)]));
      values.set(id, compute(step, inputs, id === spoilt ? wrong : right));
    }
    return values.get(id) ?? null;
  };
  for (const id of steps.keys()) visit(id);
  return values;
}

const suits: Partial<Record<FaultKind, (step: Step) => boolean>> = {
  outage: (step) => step.hasAlternative,
  botched: (step) => step.hasCheck,
  lostReply: (step) => step.writes,
  unblamed: (step) => step.hasCheck,
  complaint: (step) => step.hasCheck,
  traceless: (step) => !step.hasCheck,
};

/** Draws the graph first and then a place that suits the fault, and draws again if there is none. */
export function drawTrial(seed: number, family: Family, kind: FaultKind): Trial {
  const random = new Random(seed);
  for (;;) {
    const all = family.make(random).map((job) => ({
      ...job,
      dependsOn:
        job.dependsOn.length === 0 || random.next() < 0.1
          ? [...job.dependsOn, `fact${random.between(0, 2)}`]
          : job.dependsOn,
      hasCheck: random.next() < 0.7,
      hasAlternative: random.next() < 0.3,
      writes: random.next() < 0.15,
      absorbs: random.next() < 0.15,
    }));
    const steps = new Map(all.map((step) => [step.id, step]));
    const root = random.pick(
      kind === "corrected" ? facts : all.filter(suits[kind] ?? (() => true)).map(({ id }) => id),
    );
    const [truth, spoilt] = [evaluate(steps), evaluate(steps, root)];
    const misled = all.filter((step) => step.dependsOn.some((id) => truth.get(id) !== spoilt.get(id)));
    const isWrongResult = ({ id }: Step): boolean =>
      truth.get(id) !== spoilt.get(id) && !all.some((step) => step.dependsOn.includes(id));
    const witness = spoilsValue(kind)
      ? random.pick(isSeenByUser(kind) ? misled.filter(isWrongResult) : misled)?.id
      : root;
    if (root !== undefined && witness !== undefined)
      return { seed, family: family.name, kind, steps, root, witness, times: random.between(1, 2), truth };
  }
}
