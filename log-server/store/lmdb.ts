import type { Database } from "lmdb";
import { readU64, u64 } from "../../src/crypto/bytes.ts";
import { transientConcat } from "../../src/crypto/transient.ts";
import { durable, openLmdb } from "../../src/io/lmdb.ts";
import { HASH_BYTES } from "../../src/tlog/merkle.ts";
import type { BucketRecord } from "../../src/tlog/reference-index.ts";
import {
  DIGEST_BYTES,
  type KeptCheckpoint,
  type LogStore,
  lastLeafOf,
  type NewLeaf,
  planWitnessed,
  type ReceiptKey,
  type StoredCheckpoint,
  storeDamaged,
} from "./log-store.ts";

// Format 1. Integers are big-endian.
//
//   leaves   u64 index                       → u8 count ‖ that many hashes ‖ u8 length ‖ reference ‖ leaf
//   buckets  u24 bucket ‖ 00 ‖ u64 index     → reference
//            u24 bucket ‖ 01 ‖ 16 of digest  → u64 index
//   chains   u64 size                        → every bucket's chain
//   kept     u64 size                        → JSON
//   state    identity, signed, witnessed     → JSON
//
// A write under a random key copies a whole page, which is most of what a batch costs. Only `buckets`
// has such keys, and a receipt's two are neighbours there. The head is the end of `leaves`.

const RECORD = 0;
const DIGEST = 1;
const JSON_VALUES = { encoder: { encode: JSON.stringify, decode: parseJson } };

/** A log's store in a folder, which several processes may share. */
export async function openLmdbLogStore(folder: string): Promise<LogStore> {
  const root = await openLmdb(folder, { kind: "log", version: 1 });
  const table = (name: string): Database<Uint8Array, Uint8Array> =>
    root.openDB({ name, keyEncoding: "binary", encoding: "binary" });
  const [leaves, buckets, snapshots] = [table("leaves"), table("buckets"), table("chains")];
  const kept: Database<KeptCheckpoint, Uint8Array> = root.openDB({
    name: "kept",
    keyEncoding: "binary",
    ...JSON_VALUES,
  });
  const state: Database = root.openDB({ name: "state", ...JSON_VALUES });

  /** Valid only until the next read. */
  function rowAt(index: number): Uint8Array {
    const row = leaves.getBinaryFast(u64(index));
    if (!row) throw storeDamaged(`leaf ${index} is missing`);
    return row;
  }

  /** Without the reset, another process's writes would not show. */
  function readState(name: string): StoredCheckpoint | undefined {
    root.resetReadTxn();
    return state.get(name);
  }

  return {
    claim: (identity) =>
      durable(
        root.childTransaction(() => {
          if (!state.doesExist("identity")) state.putSync("identity", identity);
          return state.get("identity");
        }),
      ),
    readEra: async () => "",
    inTurn: (work) => work(),
    async readSize() {
      root.resetReadTxn();
      const [last] = leaves.getKeys({ reverse: true, limit: 1 });
      return last ? readU64(last, 0) + 1 : 0;
    },
    async commit({ start, leaves: added, chains }) {
      if (start > 0 && !leaves.doesExist(u64(start - 1))) return false;
      const pack = packer(added.reduce((sum, leaf) => sum + packedBytes(leaf), 0));
      // All is encoded first, because lmdb would commit the part of a batch that came before a throw.
      const writes: [table: typeof leaves, key: Uint8Array, value: Uint8Array][] = [];
      for (const [i, leaf] of added.entries()) {
        const index = u64(start + i);
        const { receipt } = leaf;
        writes.push([leaves, index, pack(rowOf(leaf))]);
        if (!receipt) continue;
        writes.push([buckets, bucketKey(receipt.bucket, RECORD, index), pack([receipt.reference])]);
        writes.push([buckets, digestKey(receipt), pack([index])]);
      }
      if (chains) writes.push([snapshots, u64(start + added.length), chains]);
      // The condition is tested, and the writes are made, under the lock that all processes share.
      const written = leaves.ifNoExists(u64(start), () => {
        for (const [into, key, value] of writes) into.put(key, value);
      });
      return durable(written);
    },

    readLeaves: async (indexes) =>
      indexes.map((index) => {
        const row = rowAt(index);
        const at = referenceOffset(row);
        return transientConcat(view(row, at + (row[at - 1] as number), row.length));
      }),
    async readHashes(nodes) {
      // Nodes that end with the same leaf share its row, and are mostly asked for together.
      let last: { index: number; row: Uint8Array } | undefined;
      return nodes.map((node) => {
        const index = lastLeafOf(node);
        if (last?.index !== index) last = { index, row: rowAt(index) };
        return hashAt(last.row, 1 + node.level * HASH_BYTES);
      });
    },
    findReceipts: async (keys) =>
      keys.map((key) => {
        const index = buckets.getBinaryFast(digestKey(key));
        return index && readU64(index, 0);
      }),
    async readRecords(start, end) {
      const records: BucketRecord[] = [];
      for (let index = start; index < end; index++) {
        const row = rowAt(index);
        const at = referenceOffset(row);
        if (row[at - 1]) records.push({ reference: hashAt(row, at), index });
      }
      return records;
    },
    async readBucket(bucket, start, end, limit) {
      const range = {
        start: bucketKey(bucket, RECORD, u64(start)),
        end: bucketKey(bucket, RECORD, u64(end)),
        limit,
      };
      return Array.from(buckets.getRange(range), ({ key, value }) => ({
        reference: hashAt(value, 0),
        index: readU64(key, 4),
      }));
    },
    async readChains(after, atMost) {
      const [found] = snapshots.getRange({ start: u64(atMost), end: u64(after), reverse: true, limit: 1 });
      return (
        found && { size: readU64(found.key, 0), chains: view(found.value, 0, found.value.length).slice() }
      );
    },

    saveSigned: (checkpoint) =>
      durable(
        root.childTransaction(() => {
          if (checkpoint.size > (state.get("signed")?.size ?? 0)) state.putSync("signed", checkpoint);
        }),
      ),
    readSigned: async () => readState("signed"),
    saveWitnessed: (checkpoint) =>
      durable(
        root.childTransaction(() => {
          const [last] = kept.getRange({ reverse: true, limit: 1 });
          const { isNewest, keep, drop } = planWitnessed(last?.value, checkpoint);
          if (isNewest) state.putSync("witnessed", checkpoint);
          if (keep) kept.putSync(u64(keep.size), keep);
          if (drop !== undefined) kept.removeSync(u64(drop));
        }),
      ),
    readWitnessed: async () => readState("witnessed"),
    async readKept(index) {
      root.resetReadTxn();
      const [found] = kept.getRange({ start: u64(index + 1), limit: 1 });
      return found?.value;
    },
    close: () => root.close(),
  };
}

function parseJson(bytes: Uint8Array): unknown {
  try {
    // lmdb lends a larger buffer, on which only `length` tells where the value ends.
    return JSON.parse(new TextDecoder().decode(view(bytes, 0, bytes.length)));
  } catch {
    throw storeDamaged("a checkpoint, or the log's identity, cannot be read");
  }
}

function rowOf({ bytes, hashes, receipt }: NewLeaf): ArrayLike<number>[] {
  const reference = receipt?.reference ?? [];
  return [[hashes.length], ...hashes, [reference.length], reference, bytes];
}

/** Room for a leaf's row, and for its two values in `buckets`. */
function packedBytes({ bytes, hashes }: NewLeaf): number {
  return 2 + (hashes.length + 1) * HASH_BYTES + bytes.length + HASH_BYTES + 8;
}

/** Joins values inside one buffer. lmdb pins each buffer that it is given, which costs more than the write. */
function packer(length: number): (parts: readonly ArrayLike<number>[]) => Uint8Array {
  const buffer = new Uint8Array(length);
  let end = 0;
  return (parts) => {
    const start = end;
    for (const part of parts) {
      buffer.set(part, end);
      end += part.length;
    }
    return buffer.subarray(start, end);
  };
}

function referenceOffset(row: Uint8Array): number {
  return 2 + (row[0] as number) * HASH_BYTES;
}

function bucketKey(bucket: number, kind: number, rest: Uint8Array, length = rest.length): Uint8Array {
  const key = new Uint8Array(4 + length);
  [key[0], key[1], key[2], key[3]] = [bucket >> 16, bucket >> 8, bucket, kind];
  for (let i = 0; i < length; i++) key[4 + i] = rest[i] as number;
  return key;
}

function digestKey({ bucket, digest }: ReceiptKey): Uint8Array {
  return bucketKey(bucket, DIGEST, digest, DIGEST_BYTES);
}

function hashAt(bytes: Uint8Array, offset: number): Uint8Array {
  const hash = new Uint8Array(HASH_BYTES);
  for (let i = 0; i < HASH_BYTES; i++) hash[i] = bytes[offset + i] as number;
  return hash;
}

/** Plain, because a Buffer's `slice` would not copy. */
function view(bytes: Uint8Array, start: number, end: number): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start);
}
