import { expect, test } from "vitest";
import { folderLog } from "../../src/client/folder-log.ts";
import { httpLog } from "../../src/client/http-log.ts";
import { type LeafRun, verifiedLeaves } from "../../src/client/leaf-stream.ts";
import { verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { parseVkey } from "../../src/tlog/note-key.ts";
import { inFolder, overHttp, TIME, tesseraLog, tiledLog } from "./tiled-log.ts";

async function collect(stream: AsyncIterable<LeafRun>, runs: LeafRun[] = []) {
  for await (const run of stream) runs.push(run);
  return runs;
}
const textOf = (leaves: Uint8Array[]) => leaves.map((bytes) => Buffer.from(bytes).toString("latin1"));
const leavesOf = (runs: LeafRun[]) => textOf(runs.flatMap((run) => run.leaves.map(({ bytes }) => bytes)));

test.for([
  ["tessera15", "a folder"],
  ["tessera15", "HTTP"],
  ["tessera600Witnessed", "a folder"],
  ["tessera600Witnessed", "HTTP"],
] as const)("every checkpoint of %s verifies from %s, whole and resumed", async ([name, via], context) => {
  const { vkeys, checkpoints, files } = tesseraLog(context, name);
  const source = via === "HTTP" ? httpLog({ endpoint: await overHttp(files) }) : folderLog(inFolder(files));
  const key = parseVkey(vkeys[0] as string);
  const newest = verifyCheckpoint(await source.checkpoint(), key);
  const all = leavesOf(await collect(verifiedLeaves(source, newest)));
  expect(all).toHaveLength(name === "tessera15" ? 15 : 600);
  if (name !== "tessera15") expect(all).toEqual(all.map((_, i) => `entry ${i}`));
  for (const note of Object.values(checkpoints)) {
    const first = await collect(verifiedLeaves(source, verifyCheckpoint(note, key)));
    const rest = await collect(verifiedLeaves(source, newest, first.at(-1)?.frontier));
    expect(leavesOf([...first, ...rest])).toEqual(all);
  }
});

test("a long log comes in runs, and is read only a little ahead of its reader", async () => {
  const log = tiledLog().batch(13_000);
  const stream = verifiedLeaves(log.source, log.head());
  const first = (await stream.next()).value as LeafRun;
  expect(log.reads.filter((path) => path.includes("entries")).length).toBeLessThanOrEqual(16 + 8);
  const runs = await collect(stream, [first]);
  expect(runs.map(({ start }) => start)).toEqual([0, 4096, 8192, 12_288]);
  expect(leavesOf(runs)).toEqual(textOf(log.leaves));
});

test.each([
  ["tile/entries/000", 0],
  ["tile/entries/020", 4096],
  ["tile/entries/035.p/42", 8192],
  ["tile/1/000.p/35", 0],
])("no leaf comes out that a damaged %s leaves unproven", async (path, proven) => {
  const log = tiledLog().batch(9000);
  const head = log.head();
  log.damage(path);
  const runs: LeafRun[] = [];
  await expect(collect(verifiedLeaves(log.source, head), runs)).rejects.toMatchObject({
    code: "tiles-inconsistent",
  });
  expect(leavesOf(runs)).toEqual(textOf(log.leaves.slice(0, proven)));
});

test("a missing tile and a cut one have codes of their own, and a full tile stands in for a partial one", async () => {
  const log = tiledLog().batch(100);
  const head = log.head();
  log.batch(200).files.delete("tile/entries/000.p/102");
  expect(leavesOf(await collect(verifiedLeaves(log.source, head)))).toHaveLength(102);
  log.files.set("tile/entries/000", log.files.get("tile/entries/000")?.subarray(0, -1) as Uint8Array);
  await expect(collect(verifiedLeaves(log.source, head))).rejects.toMatchObject({ code: "tile-malformed" });
  log.files.delete("tile/entries/000");
  await expect(collect(verifiedLeaves(log.source, head))).rejects.toMatchObject({ code: "tile-missing" });
});

test.each([10, 20])(
  "a stream does not resume from another history, in a log of %i receipts",
  async (count) => {
    const log = tiledLog().batch(10);
    const [run] = await collect(verifiedLeaves(log.source, log.head()));
    const other = tiledLog(log.key).batch(count, TIME + 1);
    await expect(collect(verifiedLeaves(other.source, other.head(), run?.frontier))).rejects.toMatchObject({
      code: "tiles-inconsistent",
    });
  },
);
