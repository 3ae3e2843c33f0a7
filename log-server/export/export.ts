import { provenRootAt } from "../../src/client/leaf-stream.ts";
import type { TileSource } from "../../src/client/log-api.ts";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { SelloError } from "../../src/error.ts";
import { MAX_NOTE_BYTES } from "../../src/limits.ts";
import { type SignedCheckpoint, verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { formatVkey, type NoteKey } from "../../src/tlog/note-key.ts";
import { TILE_WIDTH, tileAt, tilePath } from "../../src/tlog/tile.ts";

import { type KeptCheckpoint, type LogStore, storeDamaged } from "../store/log-store.ts";
import { readStoredTile } from "../stored-tile.ts";
import { checkpointFile, formatFile, lastKeptFile, pageFile, readFormat, readLastKept } from "./layout.ts";
import { newTiles, partialTiles } from "./new-tiles.ts";
import type { Destination, ExportFile } from "./place.ts";

/** A long export publishes a kept checkpoint about this often, and goes on from there if it is killed. */
const STAGE_LEAVES = 65_536;
const WRITERS = 16;

export interface ExportOptions {
  store: LogStore;
  /** The log's public key. */
  key: NoteKey;
  destination: Destination;
  stageLeaves?: number;
  /** Ends the export after the stage under way. */
  signal?: AbortSignal;
  onProgress?: (done: number, size: number) => void;
}

/** Brings the destination up to the store's newest witnessed checkpoint. Returns its size before and after. */
export function exportLog(options: ExportOptions): Promise<{ from: number; size: number }> {
  return exportStages(options).catch((thrown) => {
    // The only tiles that an export reads are the store's.
    if (!(thrown instanceof SelloError && thrown.code === "tiles-inconsistent")) throw thrown;
    throw storeDamaged("its leaves do not hash to the checkpoint that was witnessed");
  });
}

async function exportStages(options: ExportOptions): Promise<{ from: number; size: number }> {
  const { store, key, destination, stageLeaves = STAGE_LEAVES, signal, onProgress } = options;
  // The destination is read first, so that what another exporter has put there is in the store's answer.
  let held = await claimDestination(destination, key);
  const witnessed = await store.readWitnessed();
  if (!witnessed) throw nothingWitnessed();
  const newest = verifyCheckpoint(witnessed.note, key);
  const tiles: TileSource = {
    checkpoint: async () => newest.note,
    tile: (tile) => readStoredTile(store, tile),
  };
  if (held) await requirePrefix(held, newest, tiles, destination);
  const from = held?.size ?? 0;
  if (held?.note === newest.note) return { from, size: from };

  do {
    const size = held?.size ?? 0;
    const last = await requireKept(store, Math.min(size + stageLeaves, newest.size) - 1);
    const next = last.size === newest.size ? newest : verifyCheckpoint(last.note, key);
    // If the process dies before the swap, readers have the old checkpoint, and all of its tiles.
    await writeAll(destination, newTiles(tiles, size, next));
    await writeKept(store, last, destination);
    if (!(await destination.swap(checkpointFile(next.note), held && checkpointFile(held.note).bytes))) {
      const message = `another exporter is writing to ${destination.name}; run only one for each destination`;
      throw new SelloError("export-raced", message);
    }
    for (const { level, index } of partialTiles(size)) {
      const tile = tileAt(level, index, next.size);
      if (tile.width === TILE_WIDTH) await destination.removePartials(`${tilePath(tile)}.p`);
    }
    held = next;
    onProgress?.(held.size, newest.size);
  } while (held.size < newest.size && !signal?.aborted);
  return { from, size: held.size };
}

export function nothingWitnessed(): SelloError {
  const message = "the store holds no witnessed checkpoint; check --store, and that the log has had a quorum";
  return new SelloError("nothing-witnessed", message);
}

/** Marks an empty destination as this log's, or checks that it is. Returns its checkpoint. */
async function claimDestination(
  destination: Destination,
  key: NoteKey,
): Promise<SignedCheckpoint | undefined> {
  const bytes = await destination.read("checkpoint", MAX_NOTE_BYTES);
  const vkey = await readFormat(destination);
  if (vkey === formatVkey(key)) return bytes && verifyCheckpoint(new TextDecoder().decode(bytes), key);
  if (vkey === undefined && !bytes && (await destination.swap(formatFile(key), undefined))) return undefined;
  const other = vkey === undefined ? "another log" : `the export of ${vkey}`;
  throw new SelloError("export-mismatch", `${destination.name} holds ${other}; name another destination`);
}

async function requirePrefix(
  held: SignedCheckpoint,
  newest: SignedCheckpoint,
  tiles: TileSource,
  { name }: Destination,
): Promise<void> {
  if (held.size > newest.size) {
    const message = `${name} has ${held.size} leaves, and the store only ${newest.size} that are witnessed; the store is an old copy`;
    throw new SelloError("export-ahead", message);
  }
  if (equalBytes(await provenRootAt(tiles, newest, held.size), held.root)) return;
  const message = `${name} holds another history of this log: its first ${held.size} leaves are not the store's`;
  throw new SelloError("export-mismatch", message);
}

/** Writes the pages of the kept checkpoints before `last`, which no longer change, and then `last`. */
async function writeKept(store: LogStore, last: KeptCheckpoint, destination: Destination): Promise<void> {
  const before = await readLastKept(destination);
  // A run that was killed got further than this stage goes.
  if (before && before.size > last.size) return;
  let from = before?.from ?? 0;

  async function* pages(): AsyncGenerator<ExportFile> {
    if ((await requireKept(store, from)).size >= last.size) return;
    let bundle = Math.floor(from / TILE_WIDTH);
    let page: KeptCheckpoint[] = [];
    let kept = await requireKept(store, bundle * TILE_WIDTH);
    for (; kept.size < last.size; kept = await requireKept(store, kept.size)) {
      from = kept.size;
      for (; (bundle + 1) * TILE_WIDTH <= kept.size; bundle++)
        yield pageFile(bundle, [...page.splice(0), kept]);
      page = bundle * TILE_WIDTH < kept.size ? [...page, kept] : [];
    }
    if (page.length > 0) yield pageFile(bundle, page);
  }

  await writeAll(destination, pages());
  await destination.write(lastKeptFile({ ...last, from }));
}

async function requireKept(store: LogStore, index: number): Promise<KeptCheckpoint> {
  const kept = await store.readKept(index);
  if (kept) return kept;
  throw storeDamaged(`no kept checkpoint holds leaf ${index}`);
}

/** A file is made only when a writer is free, and no write is under way when this ends, however it does. */
async function writeAll(destination: Destination, files: AsyncGenerator<ExportFile>): Promise<void> {
  const writers = Array.from({ length: WRITERS }, async () => {
    for await (const file of files) await destination.write(file);
  });
  await Promise.allSettled(writers);
  await Promise.all(writers);
}
