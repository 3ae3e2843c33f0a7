import type { HashReader } from "../../src/tlog/merkle.ts";
import { digest } from "../receipt/fixtures.ts";

export const leafOf = (bytes: Uint8Array | string) => digest(Uint8Array.of(0), bytes);
const nodeOf = (left: Uint8Array, right: Uint8Array) => digest(Uint8Array.of(1), left, right);

function split(start: number, end: number) {
  let k = 1;
  while (k * 2 < end - start) k *= 2;
  return start + k;
}

/**
 * RFC 6962's own recursive definitions. A leaf that is not listed has one fixed hash,
 * so a tree of any size can be worked out.
 */
export function naiveTree(listed: Map<number, Uint8Array>) {
  const indexes = [...listed.keys()];
  const known = new Map<string, Uint8Array>();
  const leaf = (index: number) => listed.get(index) ?? leafOf("filler");
  function hash(start: number, end: number): Uint8Array {
    if (end - start < 2) return end === start ? digest() : leaf(start);
    const name = indexes.some((i) => i >= start && i < end) ? `${start}-${end}` : `${end - start}`;
    if (!known.has(name))
      known.set(name, nodeOf(hash(start, split(start, end)), hash(split(start, end), end)));
    return known.get(name) as Uint8Array;
  }
  function path(index: number, end: number, start = 0): Uint8Array[] {
    if (end - start === 1) return [];
    const k = split(start, end);
    return index < k ? [...path(index, k, start), hash(k, end)] : [...path(index, end, k), hash(start, k)];
  }
  function consistency(old: number, end: number, start = 0): Uint8Array[] {
    if (old === end) return start === 0 ? [] : [hash(start, end)];
    const k = split(start, end);
    return old <= k
      ? [...consistency(old, k, start), hash(k, end)]
      : [...consistency(old, end, k), hash(start, k)];
  }
  /** Storage that holds only the first `size` leaves. */
  const reader =
    (size: number): HashReader =>
    async (nodes) =>
      nodes.map(({ level, index }) => {
        if ((index + 1) * 2 ** level > size)
          throw new Error(`node ${level}/${index} is not in a tree of ${size}`);
        return hash(index * 2 ** level, (index + 1) * 2 ** level);
      });
  return { leaf, hash, path, consistency, reader, head: (size: number) => ({ size, root: hash(0, size) }) };
}

export const range = (length: number) => Array.from({ length }, (_, i) => i);
export const treeOf = (leaves: Uint8Array[]) => naiveTree(new Map(leaves.entries()));
