import fc from "fast-check";
import { expect, test } from "vitest";
import { verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { hashLeaf, readRoot } from "../../src/tlog/merkle.ts";
import { parseVkey } from "../../src/tlog/note-key.ts";
import {
  decodeTile,
  encodeTile,
  hashFromTile,
  parseTilePath,
  type Tile,
  tileAt,
  tileOfNode,
  tilePath,
} from "../../src/tlog/tile.ts";
import { codeOf, filled, hex, unbase64, unhex } from "../receipt/fixtures.ts";
import { publicJson } from "../support/public-data.ts";
import { leafOf, naiveTree, range } from "./naive-tree.ts";

test("paths are spelled as C2SP says", () => {
  const tiles = [
    tileAt(0, 1, 600),
    tileAt(0, 2, 600),
    tileAt(1, 0, 600),
    tileAt("entries", 1000, 1e9),
    tileAt(0, 1_234_067, 1e12),
  ];
  expect(tiles.map(tilePath)).toEqual([
    "tile/0/001",
    "tile/0/002.p/88",
    "tile/1/000.p/2",
    "tile/entries/x001/000",
    "tile/0/x001/x234/067",
  ]);
  expect([tileAt(0, 3, 600).width, tileAt(2, 0, 600).width]).toEqual([0, 0]);
});

test("any tile's path is read back", () =>
  fc.assert(
    fc.property(
      fc.record({
        level: fc.oneof(fc.nat(63), fc.constant("entries" as const)),
        index: fc.maxSafeNat(),
        width: fc.integer({ min: 1, max: 256 }),
      }),
      (tile) => void expect(parseTilePath(tilePath(tile))).toEqual(tile),
    ),
  ));

test.for([
  "0/1",
  "00/001",
  "64/001",
  "0/x000/001",
  "0/001/002",
  "0/x001",
  "0/001.p/0",
  "0/001.p/01",
  "0/001.p/256",
  "0/001.p/300",
  "0/001/",
  "0/../001",
  "data/001",
  "0/x999/x999/x999/x999/x999/999",
])("tile/%s is no tile", (path) => expect(parseTilePath(`tile/${path}`)).toBeUndefined());

test("a tile that is short, long or cut in an entry is refused", () => {
  const bundle: Tile = { level: "entries", index: 0, width: 2 };
  expect(decodeTile(bundle, unhex("0000 0001ff")).map(hex)).toEqual(["", "ff"]);
  expect(
    decodeTile(bundle, encodeTile(bundle, [filled(65_535, 1), filled(256, 2)])).map(({ length }) => length),
  ).toEqual([65_535, 256]);
  for (const bytes of ["0000", "0000 0002ff", "0000 0000 00", "0000 0000 0000"])
    expect(codeOf(() => decodeTile(bundle, unhex(bytes)))).toBe("tile-malformed");
  for (const length of [32, 63, 65, 96])
    expect(codeOf(() => decodeTile({ ...bundle, level: 0 }, filled(length, 0)))).toBe("tile-malformed");
});

test("tiles give the root of a tree past 2^32 leaves", async () => {
  const size = 2 ** 33 + 70_000;
  const tree = naiveTree(
    new Map([5, 2 ** 32 + 1, size - 300, size - 1].map((index) => [index, leafOf(`${index}`)])),
  );
  const root = await readRoot(size, async (nodes) =>
    nodes.map((node) => {
      const { level, index, width } = tileOfNode(node, size);
      const span = 256 ** (level as number);
      return hashFromTile(
        node,
        range(width).map((i) => tree.hash((index * 256 + i) * span, (index * 256 + i + 1) * span)),
      );
    }),
  );
  expect(hex(root)).toBe(hex(tree.hash(0, size)));
});

test.for(["tessera15", "tessera600Witnessed"])(
  "the tiles of %s give each of its checkpoints, and are reproduced",
  async (name, context) => {
    const { vkeys, checkpoints, filesBase64 } = publicJson(context, "tlog/tiled-logs.json")[name];
    const items = (tile: Tile) => decodeTile(tile, unbase64(filesBase64[tilePath(tile)]));
    for (const note of Object.values<string>(checkpoints)) {
      const { size, root } = verifyCheckpoint(note, parseVkey(vkeys[0]));
      expect(
        await readRoot(size, async (nodes) =>
          nodes.map((node) => hashFromTile(node, items(tileOfNode(node, size)))),
        ),
      ).toEqual(root);
    }
    for (const [path, encoded] of Object.entries<string>(filesBase64)) {
      const tile = parseTilePath(path) as Tile;
      expect(hex(encodeTile(tile, items(tile)))).toBe(hex(unbase64(encoded)));
      if (tile.level === "entries")
        expect(items(tile).map((entry) => hex(hashLeaf(entry)))).toEqual(
          items({ ...tile, level: 0 }).map(hex),
        );
    }
  },
);
