import { existsSync, readdirSync, readFileSync } from "node:fs";
import type { Plan } from "restitch";

export interface Job {
  id: string;
  dependsOn: string[];
  ms: number;
}

/** Numbers in [0, 1) from a linear congruential generator. Only its high bits matter here. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 2654435761) >>> 0;
  }

  next(): number {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return this.#state / 2 ** 32;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.between(0, items.length - 1)];
  }
}

/** Each gives the indexes of the earlier jobs that a job depends on. */
const shapes: Record<string, (index: number, size: number, random: Random) => number[]> = {
  random: (index, _, random) =>
    Array.from({ length: random.between(1, 3) }, () => random.between(Math.max(0, index - 10), index - 1)),
  branches: (index, size) =>
    index === size - 1 ? [1, 2, 3, 4, 5].map((back) => index - back) : [Math.max(0, index - 5)],
  tree: (index) => [Math.floor((index - 1) / 3)],
  diamonds: (index) => (index % 5 === 0 ? [1, 2, 3, 4].map((back) => index - back) : [index - (index % 5)]),
};

function generate(shape: (typeof shapes)[string], random: Random): Job[] {
  const size = random.between(15, 60);
  return Array.from({ length: size }, (_, index) => ({
    id: `t${index}`,
    dependsOn: index === 0 ? [] : [...new Set(shape(index, size, random))].map((each) => `t${each}`),
    ms: random.between(1000, 10_000),
  }));
}

function readTrace(file: string): Job[] {
  const { tasks }: Plan = JSON.parse(readFileSync(file, "utf8"));
  return tasks.map(({ id, dependsOn = [], input }) => ({
    id,
    dependsOn,
    ms: Math.max(10, Math.round((input as { seconds: number }).seconds * 1000)),
  }));
}

export interface Family {
  name: string;
  make(random: Random): Job[];
}

/** The generated shapes, and each recorded workflow in the folder if there is one. */
export function families(traces: string): Family[] {
  const files = existsSync(traces) ? readdirSync(traces).filter((file) => file.endsWith(".json")) : [];
  return [
    ...Object.entries(shapes).map(([name, shape]) => ({ name, make: (random: Random) => generate(shape, random) })),
    ...files.sort().map((file) => ({ name: file, make: () => readTrace(`${traces}/${file}`) })),
  ];
}
