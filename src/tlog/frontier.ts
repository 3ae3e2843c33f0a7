import { foldSubtrees, type HashReader, hashNode, subtreesOf } from "./merkle.ts";

/** The right edge of a tree: all that is needed to append to it and to know its root. */
export interface Frontier {
  size: number;
  /** The hashes of `subtreesOf(0, size)`. */
  hashes: Uint8Array[];
}

export async function readFrontier(size: number, read: HashReader): Promise<Frontier> {
  return { size, hashes: await read(subtreesOf(0, size)) };
}

/**
 * Appends a leaf, in place.
 *
 * @param onNode Hears of the leaf and of each perfect subtree that it completes, lowest first.
 */
export function appendLeafHash(
  frontier: Frontier,
  leafHash: Uint8Array,
  onNode?: (level: number, index: number, hash: Uint8Array) => void,
): void {
  let hash = leafHash;
  let index = frontier.size++;
  onNode?.(0, index, hash);
  for (let level = 1; index % 2 === 1; level++) {
    hash = hashNode(frontier.hashes.pop() as Uint8Array, hash);
    index = (index - 1) / 2;
    onNode?.(level, index, hash);
  }
  frontier.hashes.push(hash);
}

export function frontierRoot(frontier: Frontier): Uint8Array {
  return foldSubtrees(frontier.hashes);
}
