export { indexedDbStore } from "../persistence/indexeddb/store.ts";
