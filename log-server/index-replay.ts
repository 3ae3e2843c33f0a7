import { equalBytes } from "../src/crypto/bytes.ts";
import type { IndexTree } from "../src/tlog/index-tree.ts";
import type { IndexLeaf } from "../src/tlog/leaf.ts";
import { HASH_BYTES } from "../src/tlog/merkle.ts";
import { type LogStore, storeDamaged } from "./store/log-store.ts";
import { readSoundLeaves } from "./stored-tree.ts";

const LEAVES_A_READ = 8192;

/** The reference index of a log's first `size` leaves. */
interface IndexState {
  tree: IndexTree;
  size: number;
}

/**
 * The chains to save with a batch that takes the log from `start` to `end`. They are saved once in
 * 2^bits leaves, which costs 32 bytes a leaf and bounds every replay, however long the log.
 */
export function chainsToSave(tree: IndexTree, start: number, end: number): Uint8Array | undefined {
  const buckets = 2 ** tree.bits;
  if (Math.floor(start / buckets) === Math.floor(end / buckets)) return undefined;
  return tree.chains.slice();
}

/** Brings an index forward to the end of a stored batch, and returns the index leaf there, which must agree. */
export async function replayIndex(index: IndexState, size: number, store: LogStore): Promise<IndexLeaf> {
  const { tree } = index;
  const buckets = 2 ** tree.bits;
  const saved = size - index.size > buckets ? await store.readChains(index.size, size) : undefined;
  if (saved) {
    if (saved.chains.length !== tree.chains.length) throw storeDamaged(`the chains at ${saved.size} are cut`);
    for (let bucket = 0; bucket < buckets; bucket++) {
      tree.setChain(bucket, saved.chains.subarray(bucket * HASH_BYTES, (bucket + 1) * HASH_BYTES));
    }
    index.size = saved.size;
  }
  while (index.size < size) {
    const end = Math.min(size, index.size + LEAVES_A_READ);
    for (const record of await store.readRecords(index.size, end)) tree.add(record);
    index.size = end;
  }
  const [leaf] = await readSoundLeaves(store, [size - 1]);
  if (leaf?.type === "index" && equalBytes(leaf.root, tree.root())) return leaf;
  throw storeDamaged(`leaf ${size - 1} is not the index of the leaves before it`);
}
