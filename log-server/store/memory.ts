import { toHex } from "../../src/crypto/bytes.ts";
import type { BucketRecord } from "../../src/tlog/reference-index.ts";
import {
  type KeptCheckpoint,
  type LogIdentity,
  type LogStore,
  lastLeafOf,
  type NewLeaf,
  planWitnessed,
  type StoredCheckpoint,
} from "./log-store.ts";

/** A log's store that ends with its process. */
export function memoryLogStore(): LogStore {
  const leaves: NewLeaf[] = [];
  const byDigest = new Map<string, number>();
  const buckets = new Map<number, BucketRecord[]>();
  const snapshots: { size: number; chains: Uint8Array }[] = [];
  const kept: KeptCheckpoint[] = [];
  let claimed: LogIdentity | undefined;
  let signed: StoredCheckpoint | undefined;
  let witnessed: StoredCheckpoint | undefined;
  const leafAt = (index: number): NewLeaf => leaves[index] as NewLeaf;

  return {
    async claim(identity) {
      claimed ??= identity;
      return claimed;
    },
    readEra: async () => "",
    inTurn: (work) => work(),
    readSize: async () => leaves.length,
    async commit({ start, leaves: added, chains }) {
      if (start !== leaves.length) return false;
      for (const leaf of added) {
        const index = leaves.push(leaf) - 1;
        if (!leaf.receipt) continue;
        const { reference, bucket, digest } = leaf.receipt;
        byDigest.set(toHex(digest), index);
        if (!buckets.has(bucket)) buckets.set(bucket, []);
        buckets.get(bucket)?.push({ reference, index });
      }
      if (chains) snapshots.push({ size: leaves.length, chains });
      return true;
    },

    readLeaves: async (indexes) => indexes.map((index) => leafAt(index).bytes),
    readHashes: async (nodes) =>
      nodes.map((node) => leafAt(lastLeafOf(node)).hashes[node.level] as Uint8Array),
    findReceipts: async (keys) => keys.map(({ digest }) => byDigest.get(toHex(digest))),
    readRecords: async (start, end) =>
      leaves
        .slice(start, end)
        .flatMap(({ receipt }, i) => (receipt ? [{ reference: receipt.reference, index: start + i }] : [])),
    readBucket: async (bucket, start, end, limit) =>
      (buckets.get(bucket) ?? []).filter(({ index }) => index >= start && index < end).slice(0, limit),
    readChains: async (after, atMost) => snapshots.findLast(({ size }) => size > after && size <= atMost),

    async saveSigned(checkpoint) {
      if (checkpoint.size > (signed?.size ?? 0)) signed = checkpoint;
    },
    readSigned: async () => signed,
    async saveWitnessed(checkpoint) {
      const last = kept.at(-1);
      const { isNewest, keep, drop } = planWitnessed(last, checkpoint);
      if (isNewest) witnessed = checkpoint;
      if (!keep) return;
      if (drop !== undefined || keep.size === last?.size) kept.pop();
      kept.push(keep);
    },
    readWitnessed: async () => witnessed,
    readKept: async (index) => kept.find(({ size }) => size > index),
    async close() {},
  };
}
