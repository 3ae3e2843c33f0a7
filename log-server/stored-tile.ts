import { encodeTile, TILE_HEIGHT, TILE_WIDTH, type Tile, tileAt } from "../src/tlog/tile.ts";
import type { LogStore } from "./store/log-store.ts";

/** A tile of the store's head, witnessed or not. Undefined if the tree does not reach that far. */
export async function readStoredTile(store: LogStore, tile: Tile): Promise<Uint8Array | undefined> {
  const { level, index, width } = tile;
  if (width > tileAt(level, index, await store.readSize()).width) return undefined;
  const positions = Array.from({ length: width }, (_, i) => index * TILE_WIDTH + i);
  const items = await (level === "entries"
    ? store.readLeaves(positions)
    : store.readHashes(positions.map((position) => ({ level: level * TILE_HEIGHT, index: position }))));
  return encodeTile(tile, items);
}
