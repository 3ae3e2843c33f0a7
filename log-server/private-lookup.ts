import type { CrowdQuery, CrowdReply, LookupPage, PrefixHead, PrefixQuery } from "../src/client/log-api.ts";
import type { IndexTree } from "../src/tlog/index-tree.ts";
import { type HashReader, proveInclusion } from "../src/tlog/merkle.ts";
import { hasPrefix, nodeOfPrefix } from "../src/tlog/prefix.ts";
import { type BucketRecord, countReferences } from "../src/tlog/reference-index.ts";
import { PAGE_ENTRIES, type ReadIndex, type RecordRun, readPage } from "./lookup.ts";
import { malformed } from "./refusals.ts";
import type { LogStore, StoredCheckpoint } from "./store/log-store.ts";

/** The records that one half of a crowd may cost. Past that it is understated, and the owner asks more widely. */
const CROWD_RECORDS = 32_768;
/** A prefix with more buckets in use is so much of the log that reading the log in order is cheaper. */
const MERGED_BUCKETS = 4096;
const SEARCHED_LEAVES = 16_384;

/** Shows that each half of a prefix holds `among` references, or as many of them as it can. */
export async function proveCrowd(
  store: LogStore,
  readIndex: ReadIndex,
  checkpoint: StoredCheckpoint,
  { prefix, among }: CrowdQuery,
): Promise<CrowdReply> {
  const { head, size, halves, hashes } = await readIndex(checkpoint, async (tree, head, size) => {
    requireLength(prefix, tree.bits - 1);
    const halves = ["0", "1"].map((bit): CrowdReply["buckets"] =>
      tree
        .occupied(nodeOfPrefix(prefix + bit, tree.bits), among)
        .map((bucket) => ({ bucket, chain: tree.chain(bucket), records: [] })),
    );
    const buckets = halves.flat().map(({ bucket }) => bucket);
    const hashes = buckets.length > 0 ? await proveInclusion(buckets, 2 ** tree.bits, readerOf(tree)) : [];
    return { head, size, halves, hashes };
  });
  // A chain alone shows one reference, so records are read only where there are too few buckets.
  for (const half of halves) {
    let [shown, allowance] = [half.length, CROWD_RECORDS];
    for (const item of half) {
      if (shown >= among) break;
      const records = await store.readBucket(item.bucket, 0, size, allowance + 1);
      allowance -= records.length;
      if (allowance < 0) break;
      const references = countReferences(records);
      if (references > 1) item.records = records;
      shown += references - 1;
    }
  }
  const path = await proveInclusion([size - 1], size, store.readHashes);
  return { ...head, path, buckets: halves.flat(), hashes };
}

/** @param checkpoint For a later page, one of at least its `size`: a bucket that was in use then still is. */
export async function readPrefixPage(
  store: LogStore,
  readIndex: ReadIndex,
  checkpoint: StoredCheckpoint,
  { prefix, from = 0, size: laterSize }: PrefixQuery,
): Promise<LookupPage<PrefixHead>> {
  const { buckets, size, head } = await readIndex(checkpoint, async (tree, head, size) => {
    requireLength(prefix, tree.bits);
    const node = nodeOfPrefix(prefix, tree.bits);
    const buckets = tree.occupied(node, MERGED_BUCKETS + 1);
    if (laterSize !== undefined) return { buckets, size: laterSize, head: undefined };
    const path = await proveInclusion([node.index], 2 ** prefix.length, (nodes) =>
      readerOf(tree)(nodes.map(({ level, index }) => ({ level: level + node.level, index }))),
    );
    return { buckets, size, head: { ...head, node: { hash: tree.hashOf(node), path } } };
  });
  const run =
    buckets.length > MERGED_BUCKETS
      ? await search(store, prefix, from, size)
      : await merge(store, buckets, from, size);
  return readPage(store, run, () => true, size, head);
}

/** The first records of these buckets together. Once there is a page of them, later buckets are read only as far as its end. */
async function merge(store: LogStore, buckets: number[], from: number, size: number): Promise<RecordRun> {
  const run: RecordRun = { records: [] };
  function trim(): void {
    const [beyond] = run.records.sort((a, b) => a.index - b.index).splice(PAGE_ENTRIES);
    run.next = beyond?.index ?? run.next;
  }
  for (const bucket of buckets) {
    run.records.push(...(await store.readBucket(bucket, from, run.next ?? size, PAGE_ENTRIES + 1)));
    if (run.records.length > 2 * PAGE_ENTRIES) trim();
  }
  trim();
  return run;
}

async function search(store: LogStore, prefix: string, from: number, size: number): Promise<RecordRun> {
  const end = Math.min(size, from + Math.min(SEARCHED_LEAVES, PAGE_ENTRIES * 2 ** prefix.length));
  const records: BucketRecord[] = from < end ? await store.readRecords(from, end) : [];
  return {
    records: records.filter(({ reference }) => hasPrefix(reference, prefix)),
    next: end < size ? end : undefined,
  };
}

function readerOf(tree: IndexTree): HashReader {
  return async (nodes) => nodes.map((node) => tree.hashOf(node));
}

function requireLength(prefix: string, most: number): void {
  if (prefix.length > most) throw malformed(`prefix may have at most ${most} bits in this log`);
}
