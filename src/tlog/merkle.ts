import { equalBytes } from "../crypto/bytes.ts";
import { sha256 } from "../crypto/primitives.ts";

// The RFC 6962 tree. Sizes pass 2^32, so nothing here uses a bit operator.

export const HASH_BYTES = 32;
export const EMPTY_ROOT: Uint8Array = sha256();

const LEAF = Uint8Array.of(0);
const NODE = Uint8Array.of(1);

/** The perfect subtree of 2^level leaves that starts at leaf `index * 2^level`. */
export interface NodeId {
  level: number;
  index: number;
}

/** All that proving needs from storage: the hashes of perfect subtrees, in the order asked. */
export type HashReader = (nodes: readonly NodeId[]) => Promise<Uint8Array[]>;

export interface TreeHead {
  size: number;
  root: Uint8Array;
}

export interface IndexedHash {
  index: number;
  hash: Uint8Array;
}

/** The leaves from `start` up to, but without, `end`. */
type Span = [start: number, end: number];

export function hashLeaf(leaf: Uint8Array): Uint8Array {
  return sha256(LEAF, leaf);
}

export function hashNode(left: Uint8Array, right: Uint8Array): Uint8Array {
  return sha256(NODE, left, right);
}

/** The perfect subtrees, largest first, that make up one node of a tree, or the whole of it. */
export function subtreesOf(start: number, end: number): NodeId[] {
  return addSubtrees([], start, end);
}

function addSubtrees(nodes: NodeId[], start: number, end: number): NodeId[] {
  let level = 0;
  let width = 1;
  for (; width * 2 <= end - start; width *= 2) level++;
  for (let at = start; at < end; level--, width /= 2) {
    if (at + width > end) continue;
    nodes.push({ level, index: at / width });
    at += width;
  }
  return nodes;
}

/** The root over the hashes of `subtreesOf`. */
export function foldSubtrees(hashes: readonly Uint8Array[]): Uint8Array {
  return hashes.length === 0 ? EMPTY_ROOT : hashes.reduceRight((right, left) => hashNode(left, right));
}

async function readSpans(spans: readonly Span[], read: HashReader): Promise<Uint8Array[]> {
  const nodes: NodeId[] = [];
  const ends = spans.map(([start, end]) => addSubtrees(nodes, start, end).length);
  const hashes = await read(nodes);
  return ends.map((end, i) => foldSubtrees(hashes.slice(ends[i - 1] ?? 0, end)));
}

export async function readRoot(size: number, read: HashReader): Promise<Uint8Array> {
  return foldSubtrees(await read(subtreesOf(0, size)));
}

/**
 * Climbs from some leaves to the root, level by level and left to right, asking for each
 * sibling that the leaves themselves do not give. Proving and verifying are this one walk.
 */
function climb<T>(
  indexes: number[],
  values: T[],
  size: number,
  sibling: (start: number, end: number) => T,
  join: (left: T, right: T) => T,
): T {
  for (let width = 1, count = indexes.length; width < size; width *= 2) {
    let parents = 0;
    for (let i = 0; i < count; i++) {
      const index = indexes[i] as number;
      const next = (index + 1) * width;
      let value = values[i] as T;
      if (index % 2 === 1) value = join(sibling((index - 1) * width, index * width), value);
      else if (i + 1 < count && indexes[i + 1] === index + 1) value = join(value, values[++i] as T);
      else if (next < size) value = join(value, sibling(next, Math.min(next + width, size)));
      indexes[parents] = Math.floor(index / 2);
      values[parents++] = value;
    }
    count = parents;
  }
  return values[0] as T;
}

function areAscendingLeaves(indexes: readonly number[], size: number): boolean {
  return (
    Number.isSafeInteger(size) &&
    indexes.length > 0 &&
    indexes.every((index, i) => Number.isInteger(index) && index > (indexes[i - 1] ?? -1) && index < size)
  );
}

/**
 * One proof for several leaves, whose indexes must ascend. A hash that they share is
 * sent once. For a single leaf this is exactly the audit path of RFC 6962.
 */
export function proveInclusion(
  indexes: readonly number[],
  size: number,
  read: HashReader,
): Promise<Uint8Array[]> {
  if (!areAscendingLeaves(indexes, size)) throw new RangeError(`not ascending leaves of a tree of ${size}`);
  const siblings: Span[] = [];
  climb(
    [...indexes],
    [...indexes],
    size,
    (start, end) => siblings.push([start, end]),
    () => 0,
  );
  return readSpans(siblings, read);
}

export function verifyInclusion(
  leaves: readonly IndexedHash[],
  head: TreeHead,
  proof: readonly Uint8Array[],
): boolean {
  const indexes = leaves.map((leaf) => leaf.index);
  const hashes = leaves.map((leaf) => leaf.hash);
  if (!areAscendingLeaves(indexes, head.size) || !hashes.every(isHash) || !proof.every(isHash)) return false;
  let used = 0;
  const root = climb(indexes, hashes, head.size, () => proof[used++] ?? EMPTY_ROOT, hashNode);
  return used === proof.length && equalBytes(root, head.root);
}

/** The nodes of a consistency proof: the last one wholly in the old tree, then its siblings upward. */
function consistencySpans(oldSize: number, size: number): Span[] {
  const spans: Span[] = [];
  let [start, end] = [0, size];
  while (oldSize < end) {
    let half = 1;
    while (half * 2 < end - start) half *= 2;
    const middle = start + half;
    spans.push(oldSize <= middle ? [middle, end] : [start, middle]);
    if (oldSize <= middle) end = middle;
    else start = middle;
  }
  return [[start, end], ...spans.reverse()];
}

/** Proves that the tree of `size` leaves extends its first `oldSize`. */
export async function proveConsistency(
  oldSize: number,
  size: number,
  read: HashReader,
): Promise<Uint8Array[]> {
  if (oldSize > size) throw new RangeError(`a tree of ${size} does not extend one of ${oldSize}`);
  if (oldSize === 0 || oldSize === size) return [];
  const spans = consistencySpans(oldSize, size);
  // A first node that is the whole old tree is left out: the verifier has it.
  return readSpans(spans[0]?.[0] === 0 ? spans.slice(1) : spans, read);
}

export function verifyConsistency(old: TreeHead, head: TreeHead, proof: readonly Uint8Array[]): boolean {
  if (![old.size, head.size].every(Number.isSafeInteger) || old.size < 0 || old.size > head.size)
    return false;
  if (old.size === 0 && !equalBytes(old.root, EMPTY_ROOT)) return false;
  if (old.size === head.size) return proof.length === 0 && equalBytes(old.root, head.root);
  if (old.size === 0) return proof.length === 0;
  const spans = consistencySpans(old.size, head.size);
  const hashes = spans[0]?.[0] === 0 ? [old.root, ...proof] : proof;
  if (hashes.length !== spans.length || !hashes.every(isHash)) return false;
  let oldRoot = hashes[0] as Uint8Array;
  let root = oldRoot;
  for (let i = 1; i < hashes.length; i++) {
    const hash = hashes[i] as Uint8Array;
    const isLeft = (spans[i] as Span)[0] < old.size;
    root = isLeft ? hashNode(hash, root) : hashNode(root, hash);
    if (isLeft) oldRoot = hashNode(hash, oldRoot);
  }
  return equalBytes(oldRoot, old.root) && equalBytes(root, head.root);
}

function isHash(bytes: Uint8Array): boolean {
  return bytes.length === HASH_BYTES;
}
