import type { IndexHead, LookupHead, LookupPage } from "../src/client/log-api.ts";
import { equalBytes } from "../src/crypto/bytes.ts";
import { IndexTree } from "../src/tlog/index-tree.ts";
import { encodeLeaf } from "../src/tlog/leaf.ts";
import { proveInclusion } from "../src/tlog/merkle.ts";
import type { BucketRecord } from "../src/tlog/reference-index.ts";
import { replayIndex } from "./index-replay.ts";
import type { LogStore, StoredCheckpoint } from "./store/log-store.ts";

const PAGE_RECORDS = 8192;
export const PAGE_ENTRIES = 2048;
const PAGE_LEAF_BYTES = 2 * 1024 * 1024;
/** Few enough that a read of the largest leaves overshoots a page by little. */
const LEAVES_A_READ = 128;

/** Reads the index at the checkpoint, or at a larger one that an earlier call gave. It stands still until `read` ends. */
export type ReadIndex = <T>(
  checkpoint: StoredCheckpoint,
  read: (tree: IndexTree, head: IndexHead, size: number) => T | Promise<T>,
) => Promise<T>;

/**
 * The sequencer's index runs ahead of the witnesses, so lookups have one of their own.
 * It follows from the store, and only when asked: appends pay nothing for it.
 */
export function createIndexReader(store: LogStore, bits: number): ReadIndex {
  const index = { tree: new IndexTree(bits), size: 0 };
  let newest: StoredCheckpoint = { size: 0, note: "" };
  let proven = { size: 0, indexLeaf: new Uint8Array() as Uint8Array };
  let turn: Promise<unknown> = Promise.resolve();

  return (checkpoint, read) => {
    // One at a time, because the index is between two sizes while it moves.
    const proof = turn.then(async () => {
      if (checkpoint.size >= newest.size) newest = checkpoint;
      const { size, note } = newest;
      if (proven.size !== size)
        proven = { size, indexLeaf: encodeLeaf(await replayIndex(index, size, store)) };
      return read(index.tree, { checkpoint: note, indexLeaf: proven.indexLeaf }, size);
    });
    turn = proof.catch(() => undefined);
    return proof;
  };
}

export async function readBucketPage(
  store: LogStore,
  {
    reference,
    bucket,
    from,
    size,
    head,
  }: { reference: Uint8Array; bucket: number; from: number; size: number; head?: LookupHead },
): Promise<LookupPage> {
  const found = await store.readBucket(bucket, from, size, PAGE_RECORDS + 1);
  const run = { records: found.slice(0, PAGE_RECORDS), next: found[PAGE_RECORDS]?.index };
  return readPage(store, run, (record) => equalBytes(record.reference, reference), size, head);
}

/** Records in log order, and where the following ones start if there may be any. */
export interface RecordRun {
  records: BucketRecord[];
  next?: number;
}

/** As much of the run as fits a page, with the leaves that are owed and their proof. */
export async function readPage<Head>(
  store: LogStore,
  run: RecordRun,
  isOwed: (record: BucketRecord) => boolean,
  size: number,
  head: Head | undefined,
): Promise<LookupPage<Head>> {
  const matches = run.records.filter(isOwed).map((record) => record.index);
  const entries: LookupPage["entries"] = [];
  for (let bytes = 0; entries.length < Math.min(matches.length, PAGE_ENTRIES) && bytes < PAGE_LEAF_BYTES; ) {
    for (const leaf of await store.readLeaves(
      matches.slice(entries.length, entries.length + LEAVES_A_READ),
    )) {
      entries.push({ index: matches[entries.length] as number, leaf });
      bytes += leaf.length;
    }
  }
  const next = matches[entries.length] ?? run.next;
  const records = run.records.filter((record) => record.index < (next ?? size));

  const indexes = entries.map((entry) => entry.index);
  if (head) indexes.push(size - 1);
  const leafHashes = await store.readHashes(indexes.map((index) => ({ level: 0, index })));
  const proof = {
    leaves: indexes.map((index, i) => ({ index, hash: leafHashes[i] as Uint8Array })),
    hashes: indexes.length > 0 ? await proveInclusion(indexes, size, store.readHashes) : [],
  };
  return { head, records, entries, proof, next };
}
