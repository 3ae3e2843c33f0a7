import { z } from "zod";
import type { TileSource } from "../../src/client/log-api.ts";
import { SelloError } from "../../src/error.ts";
import { MAX_NOTE_BYTES } from "../../src/limits.ts";
import { formatVkey, type NoteKey } from "../../src/tlog/note-key.ts";
import { maxTileBytes, TILE_WIDTH, type Tile, tilePath } from "../../src/tlog/tile.ts";
import { BINARY, FRESH, IMMUTABLE, JSON_TYPE, TEXT } from "../content-headers.ts";
import type { KeptCheckpoint, LogStore } from "../store/log-store.ts";
import type { ExportFile, Source } from "./place.ts";

// Format 1, which docs/export.md describes.

const FORMAT = "sello export 1";
const LAST_PATH = "checkpoints/last";
const MAX_PAGE_BYTES = 16 * 1024 * 1024;

const count = z.int().nonnegative();
const keptJson = z.object({ size: count, minute: count, note: z.string() });
const lastJson = keptJson.extend({ from: count });

/** The newest kept checkpoint, which the log may yet replace, and the first leaf that no earlier one holds. */
type LastKept = z.infer<typeof lastJson>;

export function formatFile(key: NoteKey): ExportFile {
  return textFile("FORMAT", `${FORMAT}\n${formatVkey(key)}\n`, { ...TEXT, ...FRESH });
}

export function checkpointFile(note: string): ExportFile {
  return textFile("checkpoint", note, { ...TEXT, ...FRESH });
}

export function tileFile(tile: Tile, bytes: Uint8Array<ArrayBuffer>): ExportFile {
  return { path: tilePath(tile), bytes, headers: { ...BINARY, ...IMMUTABLE } };
}

export function lastKeptFile({ from, size, minute, note }: LastKept): ExportFile {
  return textFile(LAST_PATH, JSON.stringify({ from, size, minute, note }), { ...JSON_TYPE, ...FRESH });
}

/** The kept checkpoints that are the earliest for some leaf of an entry bundle. */
export function pageFile(bundle: number, kept: readonly KeptCheckpoint[]): ExportFile {
  const isComplete = (kept.at(-1)?.size ?? 0) >= (bundle + 1) * TILE_WIDTH;
  const json = JSON.stringify(kept.map(({ size, minute, note }) => ({ size, minute, note })));
  return textFile(pagePath(bundle), json, { ...JSON_TYPE, ...(isComplete ? IMMUTABLE : FRESH) });
}

/** The verifier key of the log whose export this is, or undefined if there is none. */
export async function readFormat(source: Source): Promise<string | undefined> {
  const bytes = await source.read("FORMAT", MAX_NOTE_BYTES);
  if (!bytes) return undefined;
  const [format = "", vkey = ""] = new TextDecoder().decode(bytes).split(/\r?\n/);
  if (format === FORMAT) return vkey;
  const advice = format.startsWith("sello export ") ? "upgrade sello-receipts" : "name another place";
  const found = JSON.stringify(format.slice(0, 100));
  throw new SelloError("export-format", `${source.name} holds a ${found}, not a "${FORMAT}"; ${advice}`);
}

export function exportedTiles(source: Source): TileSource {
  return {
    async checkpoint() {
      const bytes = await source.read("checkpoint", MAX_NOTE_BYTES);
      if (bytes) return new TextDecoder().decode(bytes);
      throw exportDamaged(source, "it has no checkpoint");
    },
    tile: (tile) => source.read(tilePath(tile), maxTileBytes(tile)),
  };
}

export function readLastKept(source: Source): Promise<LastKept | undefined> {
  return readJson(source, LAST_PATH, lastJson);
}

/** Finds the earliest kept checkpoint that holds a leaf, unverified. It is quickest for leaves in order. */
export async function openExportedKept(source: Source): Promise<LogStore["readKept"]> {
  // This is written after the pages, so pages that are read after it hold all that came before it.
  const last = await readLastKept(source);
  if (!last) throw exportDamaged(source, `it has no ${LAST_PATH}`);
  let page: { bundle: number; kept: KeptCheckpoint[] | undefined } | undefined;
  return async (index) => {
    if (index >= last.from) return index < last.size ? last : undefined;
    const bundle = Math.floor(index / TILE_WIDTH);
    if (page?.bundle !== bundle)
      page = { bundle, kept: await readJson(source, pagePath(bundle), z.array(keptJson)) };
    return page.kept?.find(({ size }) => size > index);
  };
}

export function exportDamaged(source: Source, problem: string): SelloError {
  return new SelloError("export-damaged", `the export at ${source.name} is not whole: ${problem}`);
}

function pagePath(bundle: number): string {
  return tilePath({ level: 0, index: bundle, width: TILE_WIDTH }).replace("tile/0", "checkpoints");
}

function textFile(path: string, text: string, headers: ExportFile["headers"]): ExportFile {
  return { path, bytes: new TextEncoder().encode(text), headers };
}

async function readJson<T>(source: Source, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const bytes = await source.read(path, MAX_PAGE_BYTES);
  try {
    return bytes && schema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    throw exportDamaged(source, `${path} is malformed`);
  }
}
