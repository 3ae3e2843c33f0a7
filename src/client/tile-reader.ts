import { LRUCache } from "lru-cache";
import { SelloError } from "../error.ts";
import type { HashReader } from "../tlog/merkle.ts";
import { decodeTile, hashFromTile, TILE_WIDTH, type Tile, tileOfNode, tilePath } from "../tlog/tile.ts";
import type { TileSource } from "./log-api.ts";

const CACHED_TILES = 64;

/** A tile's hashes or entries, unverified. A log may drop a partial tile once the full one exists. */
export async function readTile(source: TileSource, tile: Tile): Promise<Uint8Array[]> {
  const bytes = await source.tile(tile);
  if (bytes) return decodeTile(tile, bytes);
  const full = { ...tile, width: TILE_WIDTH };
  const fullBytes = tile.width < TILE_WIDTH && (await source.tile(full));
  if (fullBytes) return decodeTile(full, fullBytes).slice(0, tile.width);
  throw new SelloError("tile-missing", `the log does not serve ${tilePath(tile)}`);
}

/** Hashes from the tiles of a tree of this size. Only a proof that is built from them can verify them. */
export function tileHashReader(source: TileSource, size: number): HashReader {
  const tiles = new LRUCache<string, Promise<Uint8Array[]>>({ max: CACHED_TILES });
  return (nodes) =>
    Promise.all(
      nodes.map(async (node) => {
        const tile = tileOfNode(node, size);
        const hashes = tiles.get(tilePath(tile)) ?? readTile(source, tile);
        tiles.set(tilePath(tile), hashes);
        return hashFromTile(node, await hashes);
      }),
    );
}
