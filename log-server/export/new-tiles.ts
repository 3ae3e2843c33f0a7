import { verifiedLeaves } from "../../src/client/leaf-stream.ts";
import type { TileSource } from "../../src/client/log-api.ts";
import { readTile, tileHashReader } from "../../src/client/tile-reader.ts";
import { appendLeafHash, readFrontier } from "../../src/tlog/frontier.ts";
import type { TreeHead } from "../../src/tlog/merkle.ts";
import { encodeTile, levelLength, TILE_HEIGHT, TILE_WIDTH, type Tile, tileAt } from "../../src/tlog/tile.ts";
import { tileFile } from "./layout.ts";
import type { ExportFile } from "./place.ts";

/**
 * The tiles that the head has and a tree of `oldSize` lacks. They are computed from proven leaves
 * and not copied, so that damage in a store never reaches its backup.
 */
export async function* newTiles(
  source: TileSource,
  oldSize: number,
  head: TreeHead,
): AsyncGenerator<ExportFile> {
  if (oldSize === head.size) return;
  const start = oldSize - (oldSize % TILE_WIDTH);
  // Each level's unfinished tile. The frontier is made of these same hashes, so its proof covers them.
  const rows = new Map<Tile["level"], Uint8Array[]>();
  for (const tile of partialTiles(start)) rows.set(tile.level, await readTile(source, tile));
  const frontier = await readFrontier(start, tileHashReader(source, start));
  const finished: ExportFile[] = [];

  function add(level: Tile["level"], position: number, item: Uint8Array): void {
    const row = rows.get(level) ?? [];
    rows.set(level, row);
    if (row.push(item) < TILE_WIDTH) return;
    const tile = { level, index: Math.floor(position / TILE_WIDTH), width: TILE_WIDTH };
    finished.push(tileFile(tile, encodeTile(tile, row.splice(0))));
  }

  for await (const { leaves } of verifiedLeaves(source, head, frontier)) {
    for (const { bytes, hash } of leaves) {
      add("entries", frontier.size, bytes);
      appendLeafHash(frontier, hash, (level, index, node) => {
        if (level % TILE_HEIGHT === 0) add(level / TILE_HEIGHT, index, node);
      });
    }
    yield* finished.splice(0);
  }
  for (const tile of partialTiles(head.size)) {
    if (tileAt(tile.level, tile.index, oldSize).width === tile.width) continue;
    yield tileFile(tile, encodeTile(tile, rows.get(tile.level) ?? []));
  }
}

/** The partial tiles at the right edge of a tree. */
export function partialTiles(size: number): Tile[] {
  const levels: Tile["level"][] = ["entries"];
  for (let level = 0; levelLength(level, size) > 0; level++) levels.push(level);
  return levels
    .map((level) => tileAt(level, Math.floor(levelLength(level, size) / TILE_WIDTH), size))
    .filter(({ width }) => width > 0);
}
