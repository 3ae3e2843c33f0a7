import type { HashReader, NodeId } from "../src/tlog/merkle.ts";

/** A tree has no more levels than this. */
const LEVELS = 64;

/**
 * Makes one read of all that is asked for at the same moment. A checkpoint wakes every append that
 * waited for it, and their proofs are mostly of the same nodes.
 */
export function shareReads(read: HashReader): HashReader {
  let next: { nodes: NodeId[]; places: Map<number, number>; hashes: Promise<Uint8Array[]> } | undefined;

  function begin(): NonNullable<typeof next> {
    const nodes: NodeId[] = [];
    // A tick comes only once every promise that is ready has had its turn.
    const hashes = new Promise((resolve) => process.nextTick(resolve)).then(() => {
      next = undefined;
      return read(nodes);
    });
    return { nodes, places: new Map(), hashes };
  }

  return async (wanted) => {
    next ??= begin();
    const { nodes, places, hashes } = next;
    const mine = wanted.map((node) => {
      const key = node.index * LEVELS + node.level;
      let place = places.get(key);
      if (place === undefined) {
        place = nodes.push(node) - 1;
        places.set(key, place);
      }
      return place;
    });
    const all = await hashes;
    return mine.map((place) => all[place] as Uint8Array);
  };
}
