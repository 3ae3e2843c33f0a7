import { joinBytes, splitBytes } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { HASH_BYTES, hashNode, type NodeId } from "./merkle.ts";

// C2SP tiles: a tile is up to 256 hashes of one level, and an entry bundle is the leaves under a level-0 tile.

export const TILE_HEIGHT = 8;
export const TILE_WIDTH = 2 ** TILE_HEIGHT;

export interface Tile {
  level: number | "entries";
  index: number;
  /** How many hashes or entries it holds: 256 when full. */
  width: number;
}

/** How many hashes or entries a level of tiles has in a tree of this size. */
export function levelLength(level: Tile["level"], size: number): number {
  return level === "entries" ? size : Math.floor(size / TILE_WIDTH ** level);
}

/** The tile as a tree of this size has it. The width is 0 if the tree does not reach it. */
export function tileAt(level: Tile["level"], index: number, size: number): Tile {
  return {
    level,
    index,
    width: Math.max(0, Math.min(TILE_WIDTH, levelLength(level, size) - index * TILE_WIDTH)),
  };
}

/** Such as `tile/0/x001/234.p/7`. */
export function tilePath({ level, index, width }: Tile): string {
  const digits = String(index);
  const groups = digits.padStart(Math.ceil(digits.length / 3) * 3, "0").replace(/\d{3}(?=\d)/g, "x$&/");
  return `tile/${level}/${groups}${width < TILE_WIDTH ? `.p/${width}` : ""}`;
}

/** The inverse of `tilePath`. Any other spelling gives undefined. */
export function parseTilePath(path: string): Tile | undefined {
  const [, level, groups, width] =
    /^tile\/(entries|\d\d?)\/((?:x\d{3}\/){0,5}\d{3})(?:\.p\/([1-9]\d*))?$/.exec(path) ?? [];
  if (!level || !groups || Number(level) > 63) return undefined;
  const tile: Tile = {
    level: level === "entries" ? level : Number(level),
    index: Number(groups.replace(/\D/g, "")),
    width: Number(width ?? TILE_WIDTH),
  };
  return Number.isSafeInteger(tile.index) && tilePath(tile) === path ? tile : undefined;
}

/** The tile, in a tree of this size, from which a node's hash can be computed. */
export function tileOfNode({ level, index }: NodeId, size: number): Tile {
  return tileAt(
    Math.floor(level / TILE_HEIGHT),
    Math.floor((index * 2 ** (level % TILE_HEIGHT)) / TILE_WIDTH),
    size,
  );
}

/** A node's hash, from the hashes of its `tileOfNode`. */
export function hashFromTile({ level, index }: NodeId, hashes: readonly Uint8Array[]): Uint8Array {
  const subtree = (start: number, count: number): Uint8Array =>
    count === 1
      ? (hashes[start] as Uint8Array)
      : hashNode(subtree(start, count / 2), subtree(start + count / 2, count / 2));
  const count = 2 ** (level % TILE_HEIGHT);
  return subtree((index * count) % TILE_WIDTH, count);
}

export function encodeTile({ level }: Tile, items: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  if (level !== "entries") return joinBytes(items);
  return joinBytes(items.flatMap((entry) => [Uint8Array.of(entry.length >> 8, entry.length), entry]));
}

/** A tile's hashes or entries: exactly as many as its width. */
export function decodeTile(tile: Tile, bytes: Uint8Array): Uint8Array[] {
  const items = tile.level === "entries" ? splitBundle(bytes) : splitBytes(bytes, HASH_BYTES);
  if (items?.length === tile.width) return items;
  throw new SelloError("tile-malformed", `${tilePath(tile)} does not hold ${tile.width} whole items`);
}

export function maxTileBytes({ level, width }: Tile): number {
  return width * (level === "entries" ? 2 + 0xffff : HASH_BYTES);
}

function splitBundle(bytes: Uint8Array): Uint8Array[] | undefined {
  const entries: Uint8Array[] = [];
  let end = 0;
  while (end + 2 <= bytes.length && entries.length < TILE_WIDTH) {
    const start = end + 2;
    end = start + (bytes[end] as number) * 256 + (bytes[end + 1] as number);
    entries.push(bytes.subarray(start, end));
  }
  return end === bytes.length ? entries : undefined;
}
