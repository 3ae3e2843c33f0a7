import { readU64 } from "../crypto/bytes.ts";

const PREFIX_BYTES = 12;
/** Some ten milliseconds of checking. */
const BATCH_LEAVES = 96;

export interface PlacedLeaf {
  index: number;
  leaf: Uint8Array;
}

/** Leaves as they go to a worker and into the store: for each, `u64 index ‖ u32 length ‖ leaf`. */
export function packLeaves(leaves: readonly PlacedLeaf[]): Uint8Array {
  const batch = new Uint8Array(leaves.reduce((length, { leaf }) => length + PREFIX_BYTES + leaf.length, 0));
  const view = new DataView(batch.buffer);
  let at = 0;
  for (const { index, leaf } of leaves) {
    view.setBigUint64(at, BigInt(index));
    view.setUint32(at + 8, leaf.length);
    batch.set(leaf, at + PREFIX_BYTES);
    at += PREFIX_BYTES + leaf.length;
  }
  return batch;
}

export function unpackLeaves(batch: Uint8Array): PlacedLeaf[] {
  const view = new DataView(batch.buffer, batch.byteOffset, batch.length);
  const leaves: PlacedLeaf[] = [];
  for (let at = 0, end = 0; at < batch.length; at = end) {
    end = at + PREFIX_BYTES + view.getUint32(at + 8);
    leaves.push({ index: readU64(batch, at), leaf: batch.subarray(at + PREFIX_BYTES, end) });
  }
  return leaves;
}

export function* inBatches<T>(items: readonly T[]): Generator<T[]> {
  for (let at = 0; at < items.length; at += BATCH_LEAVES) yield items.slice(at, at + BATCH_LEAVES);
}
