import { hash } from "node:crypto";

/** Takes the place of machines/model/sha256.ts in the build for Node. It is quicker, and needs no warming up. */
export const sha256Hex = (text: string): string => hash("sha256", text);
