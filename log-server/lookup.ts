import type { LookupHead, LookupPage } from "../src/client/log-api.ts";
import { equalBytes } from "../src/crypto/bytes.ts";
import { IndexTree } from "../src/tlog/index-tree.ts";
import { encodeLeaf } from "../src/tlog/leaf.ts";
import { proveInclusion } from "../src/tlog/merkle.ts";
import { replayIndex } from "./index-replay.ts";
import type { LogStore, StoredCheckpoint } from "./store/log-store.ts";

const PAGE_RECORDS = 8192;
const PAGE_ENTRIES = 2048;
const PAGE_LEAF_BYTES = 2 * 1024 * 1024;
/** Few enough that a read of the largest leaves overshoots a page by little. */
const LEAVES_A_READ = 128;

/** A bucket's proof at the checkpoint, or at a larger one that an earlier call gave. */
export type ProveBucket = (
  bucket: number,
  checkpoint: StoredCheckpoint,
) => Promise<{ size: number; head: LookupHead }>;

/**
 * The sequencer's index runs ahead of the witnesses, so lookups have one of their own.
 * It follows from the store, and only when asked: appends pay nothing for it.
 */
export function createBucketProver(store: LogStore, bits: number): ProveBucket {
  const index = { tree: new IndexTree(bits), size: 0 };
  let newest: StoredCheckpoint = { size: 0, note: "" };
  let proven = { size: 0, indexLeaf: new Uint8Array() as Uint8Array };
  let turn: Promise<unknown> = Promise.resolve();

  return (bucket, checkpoint) => {
    // One at a time, because the index is between two sizes while it moves.
    const proof = turn.then(async () => {
      if (checkpoint.size >= newest.size) newest = checkpoint;
      const { size, note } = newest;
      if (proven.size !== size)
        proven = { size, indexLeaf: encodeLeaf(await replayIndex(index, size, store)) };
      return {
        size,
        head: { checkpoint: note, indexLeaf: proven.indexLeaf, bucket: index.tree.prove(bucket) },
      };
    });
    turn = proof.catch(() => undefined);
    return proof;
  };
}

export interface PageQuery {
  reference: Uint8Array;
  bucket: number;
  from: number;
  size: number;
  head?: LookupHead;
}

export async function readPage(
  store: LogStore,
  { reference, bucket, from, size, head }: PageQuery,
): Promise<LookupPage> {
  const found = await store.readBucket(bucket, from, size, PAGE_RECORDS + 1);
  const matches = found
    .slice(0, PAGE_RECORDS)
    .filter((record) => equalBytes(record.reference, reference))
    .map((record) => record.index);

  const entries: LookupPage["entries"] = [];
  for (let bytes = 0; entries.length < Math.min(matches.length, PAGE_ENTRIES) && bytes < PAGE_LEAF_BYTES; ) {
    for (const leaf of await store.readLeaves(
      matches.slice(entries.length, entries.length + LEAVES_A_READ),
    )) {
      entries.push({ index: matches[entries.length] as number, leaf });
      bytes += leaf.length;
    }
  }
  const next = matches[entries.length] ?? found[PAGE_RECORDS]?.index;
  const records = next === undefined ? found : found.filter((record) => record.index < next);

  const indexes = entries.map((entry) => entry.index);
  if (head) indexes.push(size - 1);
  const leafHashes = await store.readHashes(indexes.map((index) => ({ level: 0, index })));
  const proof = {
    leaves: indexes.map((index, i) => ({ index, hash: leafHashes[i] as Uint8Array })),
    hashes: indexes.length > 0 ? await proveInclusion(indexes, size, store.readHashes) : [],
  };
  return { head, records, entries, proof, next };
}
