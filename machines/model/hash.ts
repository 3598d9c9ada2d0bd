import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import { canonical } from "./json.ts";

export const hashLength = 32;

const encoder = new TextEncoder();

/** The first 128 bits of the SHA-256 of a value's canonical JSON. The order of keys does not matter. */
export const hashOf = (value: unknown): string =>
  bytesToHex(sha256(encoder.encode(canonical(value))).subarray(0, hashLength / 2));

/** A fast 64-bit check against accidental damage to stored text. It is no defence against forgery. */
export function checksum(text: string): string {
  let low = 0x811c9dc5;
  let high = text.length;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    low = Math.imul(low ^ unit, 0x01000193);
    high = Math.imul(high ^ unit, 0x5bd1e995);
    high ^= high >>> 15;
  }
  return [low, high].map((half) => (half >>> 0).toString(16).padStart(8, "0")).join("");
}
