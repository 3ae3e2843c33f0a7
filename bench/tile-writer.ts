import { utf8 } from "../src/crypto/bytes.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import { formatCheckpoint } from "../src/tlog/checkpoint.ts";
import { appendLeafHash, type Frontier, frontierRoot } from "../src/tlog/frontier.ts";
import { hashLeaf } from "../src/tlog/merkle.ts";
import { signNote } from "../src/tlog/note.ts";
import { encodeTile, TILE_HEIGHT, TILE_WIDTH, type Tile, tilePath } from "../src/tlog/tile.ts";

export interface TileWriter {
  readonly size: number;
  append(leaf: Uint8Array): void;
  /** Writes the partial tiles and a signed checkpoint, and returns that. */
  publish(): string;
}

/** Lays out any leaves as a C2SP tiled log, with none of a real log's checks or durability. */
export function tileWriter(key: SigningKey, write: (path: string, bytes: Uint8Array) => void): TileWriter {
  const frontier: Frontier = { size: 0, hashes: [] };
  const open = new Map<Tile["level"], { index: number; items: Uint8Array[] }>();

  function flush(level: Tile["level"], index: number, items: Uint8Array[]): void {
    const tile = { level, index, width: items.length };
    if (items.length > 0) write(tilePath(tile), encodeTile(tile, items));
  }

  function add(level: Tile["level"], item: Uint8Array): void {
    const { index, items } = open.get(level) ?? { index: 0, items: [] as Uint8Array[] };
    const isFull = items.push(item) === TILE_WIDTH;
    if (isFull) flush(level, index, items);
    open.set(level, isFull ? { index: index + 1, items: [] } : { index, items });
  }

  return {
    get size() {
      return frontier.size;
    },
    append(leaf) {
      add("entries", leaf);
      appendLeafHash(frontier, hashLeaf(leaf), (level, _, hash) => {
        if (level % TILE_HEIGHT === 0) add(level / TILE_HEIGHT, hash);
      });
    },
    publish() {
      for (const [level, { index, items }] of open) flush(level, index, items);
      const note = signNote(
        formatCheckpoint({ origin: key.kid, size: frontier.size, root: frontierRoot(frontier) }),
        key,
      );
      write("checkpoint", utf8(note));
      return note;
    },
  };
}
