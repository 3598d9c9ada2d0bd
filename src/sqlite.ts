export { sqliteStore } from "../persistence/sqlite/store.ts";
