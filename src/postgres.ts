export { postgresStore } from "../persistence/postgres/store.ts";
