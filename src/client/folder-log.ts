import { join } from "node:path";
import { expected } from "../error.ts";
import { readBytes, readText } from "../io/files.ts";
import { MAX_NOTE_BYTES } from "../limits.ts";
import { maxTileBytes, tilePath } from "../tlog/tile.ts";
import type { TileSource } from "./log-api.ts";

/** A C2SP tiled log whose `checkpoint` and `tile/` lie in a folder. Like `httpLog`, it verifies nothing. */
export function folderLog(folder: string): TileSource {
  const advice = `a tiled log's folder holds "checkpoint" and "tile"`;
  return {
    checkpoint: () =>
      readText(join(folder, "checkpoint"), { what: "checkpoint", advice, maxBytes: MAX_NOTE_BYTES }),
    tile: (tile) =>
      readBytes(join(folder, tilePath(tile)), { what: "tile", maxBytes: maxTileBytes(tile) }).catch(
        (thrown) => {
          if (expected(thrown).code === "file-missing") return undefined;
          throw thrown;
        },
      ),
  };
}
