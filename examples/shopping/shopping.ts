// The plan and its workers. Nothing here needs Node, so a page can run them too.
import { defineWorker, type Plan, type WorkerContext } from "restitch";
import * as z from "zod/mini";

export const plan: Plan = {
  version: 1,
  goal: "Recommend a jacket for a trip",
  facts: {
    // The customer said 300. It was taken down with a zero too many.
    budget: { value: 3000, evidence: ["message-4"] },
    customer: { value: "c-102" },
    destination: { value: "Bergen" },
  },
  tasks: [
    { id: "profile", title: "Look up size and taste", dependsOn: ["customer"] },
    { id: "weather", title: "Get the forecast", dependsOn: ["destination"] },
    { id: "catalogue", title: "Load the catalogue" },
    { id: "search", title: "Find what fits the budget", dependsOn: ["budget", "profile", "catalogue"] },
    { id: "rank", title: "Pick the best three", dependsOn: ["search", "profile", "weather"] },
  ],
};

const product = z.object({
  name: z.string(),
  price: z.number(),
  rating: z.number(),
  style: z.string(),
  sizes: z.array(z.string()),
  waterproof: z.boolean(),
});
const profile = z.object({ size: z.string(), style: z.string() });
const forecast = z.object({ rain: z.boolean() });

export type Product = z.infer<typeof product>;

const customers: Record<string, z.infer<typeof profile>> = { "c-102": { size: "M", style: "outdoor" } };
const rainyPlaces = ["Bergen", "Glasgow", "Seattle"];
const catalogue: Product[] = [
  { name: "Alpine shell", price: 890, rating: 4.9, style: "outdoor", sizes: ["S", "M", "L"], waterproof: true },
  { name: "Expedition parka", price: 1450, rating: 4.8, style: "outdoor", sizes: ["M", "L"], waterproof: true },
  { name: "Waxed field coat", price: 620, rating: 4.7, style: "outdoor", sizes: ["M"], waterproof: true },
  { name: "Cashmere overcoat", price: 2400, rating: 4.9, style: "city", sizes: ["M", "L"], waterproof: false },
  { name: "Trail rain jacket", price: 180, rating: 4.5, style: "outdoor", sizes: ["S", "M"], waterproof: true },
  { name: "Packable anorak", price: 95, rating: 4.2, style: "outdoor", sizes: ["M", "L"], waterproof: true },
  { name: "City trench", price: 260, rating: 4.4, style: "city", sizes: ["M"], waterproof: true },
  { name: "Fleece jacket", price: 70, rating: 4.3, style: "outdoor", sizes: ["M", "L"], waterproof: false },
  { name: "Storm smock", price: 210, rating: 4.6, style: "outdoor", sizes: ["XL"], waterproof: true },
];

/** The workers. Each takes `latencyMs`, as the service or model that it stands for would. */
export function createWorkers(latencyMs = 600) {
  async function work({ progress, signal }: Pick<WorkerContext, "progress" | "signal">, doing: string): Promise<void> {
    progress(doing);
    await new Promise((done) => setTimeout(done, latencyMs));
    signal.throwIfAborted();
  }

  return {
    profile: defineWorker({
      inputs: z.object({ customer: z.string() }),
      async run(ctx) {
        await work(ctx, `reading the orders of ${ctx.inputs.customer}`);
        return customers[ctx.inputs.customer] ?? { size: "M", style: "city" };
      },
    }),
    weather: defineWorker({
      inputs: z.object({ destination: z.string() }),
      async run(ctx) {
        await work(ctx, `getting the forecast for ${ctx.inputs.destination}`);
        return { rain: rainyPlaces.includes(ctx.inputs.destination) };
      },
    }),
    catalogue: defineWorker({
      async run(ctx) {
        await work(ctx, "loading the catalogue");
        return catalogue;
      },
    }),
    search: defineWorker({
      inputs: z.object({ budget: z.number(), profile, catalogue: z.array(product) }),
      output: z.array(product),
      async run(ctx) {
        const { budget, profile, catalogue } = ctx.inputs;
        await work(ctx, `looking for size ${profile.size} up to $${budget}`);
        return catalogue.filter(({ price, sizes }) => price <= budget && sizes.includes(profile.size));
      },
      verify: (found, { inputs }) => found.every(({ price }) => price <= inputs.budget) || "an item is over budget",
    }),
    rank: defineWorker({
      inputs: z.object({ search: z.array(product), profile, weather: forecast }),
      async run(ctx) {
        const { search, profile, weather } = ctx.inputs;
        await work(ctx, `comparing ${search.length} jackets`);
        const score = ({ rating, style, waterproof }: Product): number =>
          rating + (style === profile.style ? 0.5 : 0) + (weather.rain && waterproof ? 1 : 0);
        const best = search.toSorted((a, b) => score(b) - score(a)).slice(0, 3);
        return best.map(({ name, price }) => ({ name, price }));
      },
    }),
  };
}
