import { toHex, u64 } from "../crypto/bytes.ts";
import { sha256 } from "../crypto/primitives.ts";
import { HASH_BYTES, hashLeaf, verifyInclusion } from "./merkle.ts";

// The reference index proves that a lookup left nothing out. Token references fall into 2^bits
// buckets, each bucket chains its receipts in log order, and a Merkle tree covers the chains.

export const EMPTY_CHAIN: Uint8Array = new Uint8Array(HASH_BYTES);

const LINK = Uint8Array.of(2);

/** One receipt, as its bucket knows it. */
export interface BucketRecord {
  reference: Uint8Array;
  /** The receipt's leaf. */
  index: number;
}

/** A bucket's chain, with its audit path to an index root. */
export interface BucketProof {
  chain: Uint8Array;
  path: Uint8Array[];
}

export function bucketOf(reference: Uint8Array, bits: number): number {
  const [a = 0, b = 0, c = 0] = reference;
  return ((a << 16) | (b << 8) | c) >> (24 - bits);
}

export function extendChain(chain: Uint8Array, { reference, index }: BucketRecord): Uint8Array {
  return sha256(LINK, chain, reference, u64(index));
}

export function verifyBucket(
  bucket: number,
  { chain, path }: BucketProof,
  index: { bits: number; root: Uint8Array },
): boolean {
  return verifyInclusion(
    [{ index: bucket, hash: hashLeaf(chain) }],
    { size: 2 ** index.bits, root: index.root },
    path,
  );
}

export function countReferences(records: readonly BucketRecord[]): number {
  return new Set(records.map(({ reference }) => toHex(reference))).size;
}
