export type { TemporalOptions } from "./connection.ts";
export { serveTemporal } from "./serve.ts";
export { temporalStore } from "./store.ts";
