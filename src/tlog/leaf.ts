import { concat, readU64, u64 } from "../crypto/bytes.ts";
import { transientConcat } from "../crypto/transient.ts";
import { SelloError } from "../error.ts";
import { HASH_BYTES } from "./merkle.ts";

export const MIN_INDEX_BITS = 8;
export const MAX_INDEX_BITS = 20;
export const DEFAULT_INDEX_BITS = 16;

const RECEIPT = 0;
const INDEX = 1;
const PREFIX_BYTES = 9;
/** The end of the year 9999, past which RFC 3339 has no spelling. */
const MAX_TIME = 253_402_300_799_999;

/** `time` is the log's integrated time, in Unix milliseconds. */
export interface ReceiptLeaf {
  type: "receipt";
  time: number;
  envelope: Uint8Array;
}

/** Commits to the reference index of every leaf before it. */
export interface IndexLeaf {
  type: "index";
  time: number;
  bits: number;
  root: Uint8Array;
}

export type Leaf = ReceiptLeaf | IndexLeaf;

export function encodeLeaf(leaf: Leaf): Uint8Array {
  return leaf.type === "receipt"
    ? transientConcat(Uint8Array.of(RECEIPT), u64(leaf.time), leaf.envelope)
    : concat(Uint8Array.of(INDEX), u64(leaf.time), Uint8Array.of(leaf.bits), leaf.root);
}

export function decodeLeaf(bytes: Uint8Array): Leaf {
  if (bytes.length <= PREFIX_BYTES) throw new SelloError("leaf-malformed", "the leaf is too short");
  const time = readU64(bytes, 1);
  // A time of zero would come before every revocation.
  if (time === 0 || time > MAX_TIME) throw new SelloError("time-invalid", "the leaf has no integrated time");
  if (bytes[0] === RECEIPT) return { type: "receipt", time, envelope: bytes.subarray(PREFIX_BYTES) };
  const bits = bytes[PREFIX_BYTES] as number;
  const root = bytes.subarray(PREFIX_BYTES + 1);
  if (bytes[0] === INDEX && bits >= MIN_INDEX_BITS && bits <= MAX_INDEX_BITS && root.length === HASH_BYTES) {
    return { type: "index", time, bits, root };
  }
  throw new SelloError("leaf-malformed", "the leaf is neither a receipt nor an index");
}
