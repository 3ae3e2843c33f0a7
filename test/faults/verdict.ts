import { openLogStore } from "../../log-server/store/open.ts";
import { equalBytes, toHex } from "../../src/crypto/bytes.ts";
import { appendLeafHash, frontierRoot } from "../../src/tlog/frontier.ts";
import { decodeLeaf, encodeLeaf } from "../../src/tlog/leaf.ts";
import { hashLeaf } from "../../src/tlog/merkle.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import type { Traffic } from "./traffic.ts";

/** Holds all that clients were told against the leaves that the store has in the end, and counts what is wrong. */
export async function compareWithStore(location: string, log: TrustedLog, told: Traffic["told"]) {
  const store = await openLogStore(location);
  const size = await store.readSize();
  const leaves = await store
    .readLeaves(Array.from({ length: size }, (_, i) => i))
    .finally(() => store.close());

  const lost = told.acknowledged.filter(
    ({ index, time, envelope }) =>
      index >= size || !equalBytes(leaves[index], encodeLeaf({ type: "receipt", time, envelope })),
  );
  const receipts = leaves
    .map(decodeLeaf)
    .flatMap((leaf) => (leaf.type === "receipt" ? [toHex(leaf.envelope)] : []));

  // Each root comes from the leaves, and owes nothing to the hashes in the store.
  const served = [...told.checkpoints].map((note) => verifyWitnessedCheckpoint(note, log));
  const frontier = { size: 0, hashes: [] };
  const forked = served
    .sort((a, b) => a.size - b.size)
    .filter((checkpoint) => {
      while (frontier.size < Math.min(checkpoint.size, size))
        appendLeafHash(frontier, hashLeaf(leaves[frontier.size]));
      return !equalBytes(frontierRoot(frontier), checkpoint.root);
    });
  return { lost: lost.length, doubled: receipts.length - new Set(receipts).size, forked: forked.length };
}
