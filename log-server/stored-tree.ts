import { equalBytes } from "../src/crypto/bytes.ts";
import { decodeLeaf, type Leaf } from "../src/tlog/leaf.ts";
import { hashLeaf, proveConsistency, type TreeHead, verifyConsistency } from "../src/tlog/merkle.ts";

import { type LogStore, storeDamaged } from "./store/log-store.ts";

/** Whether the store has the larger tree's leaves, and its hashes lead from the smaller one to that. */
export async function holdsTree(store: LogStore, old: TreeHead, head: TreeHead): Promise<boolean> {
  if (head.size < old.size || head.size > (await store.readSize())) return false;
  return verifyConsistency(old, head, await proveConsistency(old.size, head.size, store.readHashes));
}

/** Leaves on whose content the log is about to act, each checked against its hash. */
export async function readSoundLeaves(store: LogStore, indexes: readonly number[]): Promise<Leaf[]> {
  const leaves = await store.readLeaves(indexes);
  const hashes = await store.readHashes(indexes.map((index) => ({ level: 0, index })));
  return leaves.map((bytes, i) => {
    if (equalBytes(hashLeaf(bytes), hashes[i] as Uint8Array)) return decodeLeaf(bytes);
    throw storeDamaged(`leaf ${indexes[i]} does not match its hash`);
  });
}
