import { defineEffect, defineWorker, type Plan } from "../../src/index.ts";

export const tripPlan: Plan = {
  version: 1,
  goal: "Plan a long weekend and book the hotel",
  facts: { city: { value: "Lisbon", evidence: ["message-3"] }, budget: { value: 900, evidence: ["message-4"] } },
  budget: { cost: 2 },
  tasks: [
    { id: "flights", dependsOn: ["city"] },
    { id: "weather", dependsOn: ["city"] },
    { id: "hotels", dependsOn: ["city", "budget"] },
    { id: "itinerary", dependsOn: ["flights", "weather", "hotels"] },
    { id: "booking", dependsOn: ["itinerary"] },
  ],
};

/** The trip's workers and its booking service. Each worker first awaits `pace`. */
export function tripWorld(pace = async (_task: string) => {}) {
  const calls: string[] = [];
  const bookings = new Set<string>();
  const reserve = defineEffect({
    name: "reserve",
    execute({ hotel }) {
      bookings.add(hotel);
      return { hotel };
    },
    compensate: ({ hotel }) => void bookings.delete(hotel),
  });
  const worker = (cost, work) =>
    defineWorker({
      async run(ctx) {
        calls.push(ctx.task.id);
        await pace(ctx.task.id);
        await ctx.spend(cost);
        return work(ctx);
      },
      verify: (value) => value !== null || "it is empty",
    });
  const workers = {
    flights: worker(0.04, () => ({ flight: "TP 765", price: 212 })),
    weather: worker(0.01, () => "Sunny, 24 °C"),
    hotels: worker(0.06, ({ inputs, cite }) => {
      cite("catalogue/lisbon");
      return inputs.budget > 700 ? { name: "Palácio Azul", price: 640 } : { name: "Casa do Rio", price: 330 };
    }),
    itinerary: worker(0.12, ({ inputs: { hotels, flights } }) => ({
      total: hotels.price + flights.price,
      hotel: hotels.name,
    })),
    booking: worker(0.01, async ({ inputs: { itinerary }, ask, effect }) => {
      const isApproved = await ask("approval", { prompt: `Book ${itinerary.hotel}?`, schema: { type: "boolean" } });
      return isApproved ? effect(reserve, { hotel: itinerary.hotel }) : "declined";
    }),
  };
  return { calls, bookings, options: { workers, effects: [reserve] } };
}

/** Layers of tasks, each resting on two of the layer before. */
export function layeredPlan(count: number, width = 50): Plan {
  const tasks = Array.from({ length: count }, (_, index) => {
    const layerBefore = index - (index % width) - width;
    const dependsOn = layerBefore < 0 ? [] : [`t${index - width}`, `t${layerBefore + ((index + 7) % width)}`];
    return { id: `t${index}`, dependsOn };
  });
  return { version: 1, tasks };
}
