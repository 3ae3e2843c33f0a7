import { SelloError } from "../error.ts";
import { appendLeafHash, type Frontier, frontierRoot } from "../tlog/frontier.ts";
import {
  type HashReader,
  hashLeaf,
  proveConsistency,
  readRoot,
  type TreeHead,
  verifyConsistency,
} from "../tlog/merkle.ts";
import type { VerifiedLeaf } from "../tlog/replay.ts";
import { TILE_WIDTH, tileAt } from "../tlog/tile.ts";
import type { TileSource } from "./log-api.ts";
import { readTile, tileHashReader } from "./tile-reader.ts";

const PREFETCHED_BUNDLES = 8;
/** Leaves are held back until one proof covers them all: about this many, or this many bytes. */
const RUN_LEAVES = 4096;
const RUN_BYTES = 2 * 1024 * 1024;

export interface LeafRun {
  /** The index of the first leaf. */
  start: number;
  leaves: VerifiedLeaf[];
  /** The tree up to the last leaf, from which a later stream can resume. */
  frontier: Frontier;
}

/**
 * The leaves of any C2SP tiled log, in order and in bounded memory. None comes out before it, and
 * all of `from`, is proven to be under the head. A short stream reads entry bundles and nothing else.
 *
 * @param head A tree head whose signature the caller has verified.
 * @param from The tree of the leaves that the caller has already. It is not changed.
 */
export async function* verifiedLeaves(
  source: TileSource,
  head: TreeHead,
  from: Frontier = { size: 0, hashes: [] },
): AsyncGenerator<LeafRun> {
  const read = tileHashReader(source, head.size);
  const frontier = copyOf(from);
  const prove = (): Promise<void> =>
    requirePrefix({ size: frontier.size, root: frontierRoot(frontier) }, head, read);
  if (frontier.size >= head.size) return await prove();

  let leaves: VerifiedLeaf[] = [];
  let held = 0;
  for await (const bundle of bundles(source, frontier.size, head.size)) {
    for (const bytes of bundle) {
      const hash = hashLeaf(bytes);
      appendLeafHash(frontier, hash);
      leaves.push({ bytes, hash });
      held += bytes.length;
    }
    if (frontier.size < head.size && leaves.length < RUN_LEAVES && held < RUN_BYTES) continue;
    await prove();
    yield { start: frontier.size - leaves.length, leaves, frontier: copyOf(frontier) };
    leaves = [];
    held = 0;
  }
}

/**
 * The root that the head's tree had at a smaller size, proven. If that differs from another
 * signed root of the same size, the log has forked; a damaged tile can never make it seem so.
 */
export async function provenRootAt(source: TileSource, head: TreeHead, size: number): Promise<Uint8Array> {
  if (size === head.size) return head.root;
  const read = tileHashReader(source, head.size);
  const root = await readRoot(size, read);
  await requirePrefix({ size, root }, head, read);
  return root;
}

async function requirePrefix(prefix: TreeHead, head: TreeHead, read: HashReader): Promise<void> {
  if (verifyConsistency(prefix, head, await proveConsistency(prefix.size, head.size, read))) return;
  throw new SelloError(
    "tiles-inconsistent",
    `the tiles served for the leaves before ${prefix.size} do not hash to the signed root of ${head.size}; a cache, a proxy or a copy may have damaged them`,
  );
}

/** The entries from `start` up to `size`, unverified, a bundle at a time. */
async function* bundles(source: TileSource, start: number, size: number): AsyncGenerator<Uint8Array[]> {
  const ahead: Promise<Uint8Array[]>[] = [];
  let next = Math.floor(start / TILE_WIDTH);
  for (let skip = start % TILE_WIDTH; ; skip = 0) {
    for (; ahead.length < PREFETCHED_BUNDLES && next * TILE_WIDTH < size; next++) {
      const bundle = readTile(source, tileAt("entries", next, size));
      // Its failure is thrown in its turn, or never if the reader stops first.
      bundle.catch(() => {});
      ahead.push(bundle);
    }
    const bundle = await ahead.shift();
    if (!bundle) return;
    yield bundle.slice(skip);
  }
}

function copyOf({ size, hashes }: Frontier): Frontier {
  return { size, hashes: [...hashes] };
}
