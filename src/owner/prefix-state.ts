import type { PrefixProgress } from "../client/prefix-lookup.ts";
import { joinBytes, readU64, splitBytes, u64 } from "../crypto/bytes.ts";
import { sha256Text } from "../crypto/primitives.ts";
import { HASH_BYTES } from "../tlog/merkle.ts";

// What the owner's store keeps of private lookups, on shelves that other lookups never open.

/** How far a prefix has been read. It is the same whichever reference under it is the owner's. */
export interface PrefixPosition extends PrefixProgress {
  /** The log's time there. */
  time: number;
  /** The `kidMark` of every receipt under the prefix. */
  kids: ReadonlySet<number>;
}

/** How a reference is hidden. */
export interface Hiding {
  prefix: string;
  /** Its receipts before this index have been found. */
  size: number;
  /** How many references the prefix held when it was first read whole. */
  among: number;
}

/** Sixteen bits of a kid in hex, so that a set of them stays small whatever a log holds. */
export function kidMark(kid: string): number {
  const [high = 0, low = 0] = sha256Text(kid);
  return (high << 8) | low;
}

/** `u64 size ‖ u64 among ‖ prefix in ASCII`. */
export function encodeHiding({ size, among, prefix }: Hiding): Uint8Array {
  return joinBytes([u64(size), u64(among), new TextEncoder().encode(prefix)]);
}

export function decodeHiding(state: Uint8Array): Hiding {
  const prefix = new TextDecoder().decode(state.subarray(16));
  return { size: readU64(state, 0), among: readU64(state, 8), prefix };
}

/** `u64 size ‖ u64 time ‖ u64 marks ‖ u64 mark… ‖ (u64 bucket ‖ chain)…`. */
export function encodePrefixPosition({ size, time, kids, chains }: PrefixPosition): Uint8Array {
  const buckets = [...chains].flatMap(([bucket, chain]) => [u64(bucket), chain]);
  return joinBytes([size, time, kids.size, ...kids].map(u64).concat(buckets));
}

export function decodePrefixPosition(state: Uint8Array): PrefixPosition {
  const kids = Array.from({ length: readU64(state, 16) }, (_, i) => readU64(state, 24 + 8 * i));
  const buckets = splitBytes(state.subarray(24 + 8 * kids.length), 8 + HASH_BYTES) ?? [];
  return {
    size: readU64(state, 0),
    time: readU64(state, 8),
    kids: new Set(kids),
    chains: new Map(buckets.map((item) => [readU64(item, 0), item.subarray(8)])),
  };
}
