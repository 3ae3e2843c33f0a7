import { provenRootAt, verifiedLeaves } from "../../src/client/leaf-stream.ts";
import type { TileSource } from "../../src/client/log-api.ts";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { sha256 } from "../../src/crypto/primitives.ts";
import { SelloError } from "../../src/error.ts";
import { parseCheckpoint, type SignedCheckpoint, verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { appendLeafHash, type Frontier, frontierRoot, readFrontier } from "../../src/tlog/frontier.ts";
import { IndexTree } from "../../src/tlog/index-tree.ts";
import { decodeLeaf } from "../../src/tlog/leaf.ts";
import { readRoot } from "../../src/tlog/merkle.ts";
import { isLineOf, parseNote, verifyCosignatures } from "../../src/tlog/note.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { bucketOf } from "../../src/tlog/reference-index.ts";
import { LeafFault, Replay } from "../../src/tlog/replay.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import { chainsToSave, replayIndex } from "../index-replay.ts";
import { claimStore } from "../log-setup.ts";
import type { KeptCheckpoint, LogStore, NewLeaf } from "../store/log-store.ts";
import { exportDamaged, exportedTiles, openExportedKept } from "./layout.ts";
import type { Source } from "./place.ts";

const BATCH_LEAVES = 8192;

export interface RestoreOptions {
  source: Source;
  /** Its key, and the quorum that the export's checkpoint must have. */
  log: TrustedLog;
  /** Empty, or holding an earlier part of the same history. */
  store: LogStore;
  batchLeaves?: number;
  onProgress?: (done: number, size: number) => void;
}

/** Rebuilds a log from its export, believing none of it. Returns the store's size before and after. */
export async function restoreLog(options: RestoreOptions): Promise<{ from: number; size: number }> {
  const { source, log, store, batchLeaves = BATCH_LEAVES, onProgress } = options;
  const tiles = exportedTiles(source);
  const head = verifyWitnessedCheckpoint(await tiles.checkpoint(), log);
  const readKept = await openExportedKept(source);
  const from = await store.readSize();
  await requireEarlierPart(store, from, head, tiles);
  const bits = await readBits(tiles, head);
  await claimStore(store, { kid: log.key.name, publicKey: log.key.publicKey }, bits);
  // A log does not start on fewer leaves than it has signed. So from here until the last
  // commit, whenever the process dies, the store cannot be served.
  const signature = head.signatures.find((line) => isLineOf(line, log.key));
  await store.saveSigned({ size: head.size, note: `${head.text}\n${signature?.line}` });

  const tree = new IndexTree(bits);
  const frontier = await readFrontier(from, store.readHashes);
  const time = from > 0 && (await replayIndex({ tree, size: 0 }, from, store)).time;
  const replay = Replay.from(frontier, tree, time || 0);
  const leaves: NewLeaf[] = [];

  async function keptCovering(index: number): Promise<KeptCheckpoint> {
    const kept = await readKept(index);
    if (kept) return kept;
    throw exportDamaged(source, `no kept checkpoint holds leaf ${index}`);
  }

  async function keep({ size, minute, note }: KeptCheckpoint): Promise<void> {
    if (!isCheckpointOf(note, frontier, log))
      throw exportDamaged(source, `its kept checkpoint ${size} is not of this history`);
    await store.saveWitnessed({ size, minute, note });
  }

  async function commit(): Promise<void> {
    const start = frontier.size - leaves.length;
    const chains = chainsToSave(tree, start, frontier.size);
    if (!(await store.commit({ start, leaves: leaves.splice(0), chains })))
      throw new SelloError(
        "store-mismatch",
        "another process is writing to the store; stop it, and restore again",
      );
    onProgress?.(frontier.size, head.size);
  }

  let kept = await keptCovering(Math.max(0, from - 1));
  async function keepIfReached(): Promise<void> {
    if (kept.size !== frontier.size) return;
    await keep(kept);
    if (kept.size < head.size) kept = await keptCovering(kept.size);
  }

  await keepIfReached();
  for await (const run of verifiedLeaves(tiles, head, frontier)) {
    const now = Date.now();
    for (const leaf of run.leaves) {
      const receipt = replay.add(leaf, now);
      const hashes: Uint8Array[] = [];
      appendLeafHash(frontier, leaf.hash, (_level, _index, hash) => hashes.push(hash));
      if (receipt) {
        const { reference, envelope } = receipt;
        const key = { reference, bucket: bucketOf(reference, bits), digest: sha256(envelope) };
        leaves.push({ bytes: leaf.bytes, hashes, receipt: key });
        continue;
      }
      // A store's head is always an index leaf, and a kept checkpoint is saved before the head passes it.
      leaves.push({ bytes: leaf.bytes, hashes });
      await keepIfReached();
      if (leaves.length >= batchLeaves && frontier.size < head.size) await commit();
    }
  }
  replay.checkEnd();
  if (kept.size < head.size) throw exportDamaged(source, `its kept checkpoint ${kept.size} ends no batch`);
  await store.saveWitnessed({ size: head.size, minute: kept.minute, note: head.note });
  if (leaves.length > 0) await commit();
  return { from, size: head.size };
}

async function requireEarlierPart(
  store: LogStore,
  size: number,
  head: SignedCheckpoint,
  tiles: TileSource,
): Promise<void> {
  const refuse = (problem: string): SelloError =>
    new SelloError("store-mismatch", `the store holds ${problem}; restore into an empty one`);
  const signed = await store.readSigned();
  const claimed = signed && parseCheckpoint(parseNote(signed.note).text);
  if (claimed && claimed.origin !== head.origin) throw refuse(`the log ${claimed.origin}`);
  if (Math.max(size, claimed?.size ?? 0) > head.size)
    throw refuse(`more of the log than the export's ${head.size} leaves`);
  for (const held of [
    { size, root: await readRoot(size, store.readHashes) },
    ...(claimed ? [claimed] : []),
  ]) {
    if (held.size > 0 && !equalBytes(held.root, await provenRootAt(tiles, head, held.size)))
      throw refuse("another history than the export's");
  }
}

/** From the first leaf, once it is proven, because a store is bound to its bits for life. */
async function readBits(tiles: TileSource, head: SignedCheckpoint): Promise<number> {
  for await (const { leaves } of verifiedLeaves(tiles, head)) {
    const first = decodeLeaf(leaves[0]?.bytes as Uint8Array);
    if (first.type === "index") return first.bits;
    break;
  }
  throw new LeafFault("first-leaf-not-index", 0, "a log begins with an index");
}

/** An old checkpoint may have had other witnesses, so it needs no quorum. A bad line of a known one throws. */
function isCheckpointOf(note: string, tree: Frontier, log: TrustedLog): boolean {
  const checkpoint = verifyCheckpoint(note, log.key);
  for (const witness of log.witnesses) verifyCosignatures(checkpoint, witness.key);
  return checkpoint.size === tree.size && equalBytes(checkpoint.root, frontierRoot(tree));
}
