import { equalBytes } from "../crypto/bytes.ts";
import { HASH_BYTES, hashLeaf, hashNode, type NodeId } from "./merkle.ts";
import {
  type BucketProof,
  type BucketRecord,
  bucketOf,
  EMPTY_CHAIN,
  extendChain,
} from "./reference-index.ts";

const [LEFT, RIGHT] = [new Uint8Array(HASH_BYTES), new Uint8Array(HASH_BYTES)];

/** A whole reference index in memory: 96 bytes a bucket, however long the log. */
export class IndexTree {
  readonly bits: number;
  readonly #buckets: number;
  readonly #chains: Uint8Array;
  /** Heap order: the root is node 1, and bucket b is node 2^bits + b. */
  readonly #nodes: Uint8Array;
  /** By level, the hash of a node that has no receipt under it. */
  readonly #empty: Uint8Array[] = [];
  /** Buckets whose paths await hashing, so that a batch hashes each node once. */
  readonly #changed = new Set<number>();

  constructor(bits: number) {
    this.bits = bits;
    this.#buckets = 2 ** bits;
    this.#chains = new Uint8Array(this.#buckets * HASH_BYTES);
    this.#nodes = new Uint8Array(2 * this.#buckets * HASH_BYTES);
    let empty = hashLeaf(EMPTY_CHAIN);
    for (let first = this.#buckets; first >= 1; first /= 2) {
      for (let node = first; node < 2 * first; node++) this.#nodes.set(empty, node * HASH_BYTES);
      this.#empty.push(empty);
      empty = hashNode(empty, empty);
    }
  }

  /** Every bucket's chain, in order. This is the tree's own memory, to be read only. */
  get chains(): Uint8Array {
    return this.#chains;
  }

  chain(bucket: number): Uint8Array {
    return hashAt(this.#chains, bucket);
  }

  setChain(bucket: number, chain: Uint8Array): void {
    this.#chains.set(chain, bucket * HASH_BYTES);
    this.#changed.add(bucket);
  }

  /** Links the next receipt into its bucket, and returns the bucket's new chain. */
  add(record: BucketRecord): Uint8Array {
    const bucket = bucketOf(record.reference, this.bits);
    const chain = extendChain(this.chain(bucket), record);
    this.setChain(bucket, chain);
    return chain;
  }

  root(): Uint8Array {
    this.#rehash();
    return hashAt(this.#nodes, 1);
  }

  prove(bucket: number): BucketProof {
    this.#rehash();
    const path: Uint8Array[] = [];
    for (let node = this.#buckets + bucket; node > 1; node >>= 1) path.push(hashAt(this.#nodes, node ^ 1));
    return { chain: this.chain(bucket), path };
  }

  hashOf({ level, index }: NodeId): Uint8Array {
    this.#rehash();
    return hashAt(this.#nodes, (this.#buckets >> level) + index);
  }

  /** The first buckets under a node that are not empty, in order. */
  occupied(node: NodeId, limit: number): number[] {
    this.#rehash();
    const found: number[] = [];
    const visit = (level: number, index: number): void => {
      const hash = copyHash(this.#nodes, (this.#buckets >> level) + index, LEFT);
      if (found.length === limit || equalBytes(hash, this.#empty[level] as Uint8Array)) return;
      if (level === 0) found.push(index);
      else for (const child of [2 * index, 2 * index + 1]) visit(level - 1, child);
    };
    visit(node.level, node.index);
    return found;
  }

  #rehash(): void {
    if (this.#changed.size === 0) return;
    const nodes = this.#nodes;
    const level = Uint32Array.from(this.#changed)
      .sort()
      .map((bucket) => {
        nodes.set(hashLeaf(copyHash(this.#chains, bucket, LEFT)), (this.#buckets + bucket) * HASH_BYTES);
        return this.#buckets + bucket;
      });
    this.#changed.clear();
    // Each pass puts the parents of a level's nodes in their place.
    for (let count = level.length; level[0] !== 1; ) {
      let parents = 0;
      for (let i = 0; i < count; i++) {
        const node = (level[i] as number) >> 1;
        if (parents > 0 && level[parents - 1] === node) continue;
        level[parents++] = node;
        const hash = hashNode(copyHash(nodes, 2 * node, LEFT), copyHash(nodes, 2 * node + 1, RIGHT));
        nodes.set(hash, node * HASH_BYTES);
      }
      count = parents;
    }
  }
}

function hashAt(hashes: Uint8Array, position: number): Uint8Array {
  return copyHash(hashes, position, new Uint8Array(HASH_BYTES));
}

/** At this length, a loop is several times as fast as `slice`. */
function copyHash(hashes: Uint8Array, position: number, into: Uint8Array): Uint8Array {
  for (let i = 0, at = position * HASH_BYTES; i < HASH_BYTES; i++) into[i] = hashes[at + i] as number;
  return into;
}
