import { hashLeaf, hashNode, type NodeId } from "./merkle.ts";
import { bucketOf, EMPTY_CHAIN } from "./reference-index.ts";

// A prefix is the first bits of a token reference, spelt in "0" and "1". It is no longer than the
// index's `bits`, so it names one node of the index tree, and the run of buckets under that node.

export function hasPrefix(reference: Uint8Array, prefix: string): boolean {
  return bucketOf(reference, prefix.length) === numberOf(prefix);
}

export function nodeOfPrefix(prefix: string, bits: number): NodeId {
  return { level: bits - prefix.length, index: numberOf(prefix) };
}

/** The hash of an index tree's node at this level, from the chains of its buckets that are not empty. */
export function hashOfChains(chains: ReadonlyMap<number, Uint8Array>, level: number): Uint8Array {
  let empty = hashLeaf(EMPTY_CHAIN);
  let nodes = new Map(Array.from(chains, ([bucket, chain]) => [bucket, hashLeaf(chain)]));
  for (let i = 0; i < level; i++) {
    const parents = new Map<number, Uint8Array>();
    for (const node of nodes.keys()) {
      if (!parents.has(node >> 1))
        parents.set(node >> 1, hashNode(nodes.get(node & ~1) ?? empty, nodes.get(node | 1) ?? empty));
    }
    [nodes, empty] = [parents, hashNode(empty, empty)];
  }
  const [hash = empty] = nodes.values();
  return hash;
}

function numberOf(prefix: string): number {
  return Number.parseInt(`0${prefix}`, 2);
}
