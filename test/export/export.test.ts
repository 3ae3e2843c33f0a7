import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { openExportedKept } from "../../log-server/export/layout.ts";
import type { Destination } from "../../log-server/export/place.ts";
import { memoryLogStore } from "../../log-server/store/memory.ts";
import { createWitness, memoryWitnessStore } from "../../log-server/witness/witness.ts";
import { folderLog } from "../../src/client/folder-log.ts";
import { verifiedLeaves } from "../../src/client/leaf-stream.ts";
import { parseTilePath } from "../../src/tlog/tile.ts";
import { DOWN } from "../log/rig.ts";
import { cheapEnvelopes, filesIn, history } from "./history.ts";

type History = Awaited<ReturnType<typeof history>>;

/** Reads the export as a stranger would, and returns its size. */
async function provenSize({ folder, verify }: History) {
  const source = folderLog(folder);
  let size = 0;
  for await (const run of verifiedLeaves(source, verify(await source.checkpoint()))) size = run.frontier.size;
  return size;
}

function recording(destination: Destination) {
  const paths: string[] = [];
  const record = (write) => (file, previous?) => {
    paths.push(file.path);
    return write(file, previous);
  };
  return { ...destination, paths, write: record(destination.write), swap: record(destination.swap) };
}

test("an export has the log's own tiles, writes only what is new, and its checkpoint last", async () => {
  const log = await history();
  await log.grow(298);
  expect(await log.exportNow()).toEqual({ from: 0, size: 300 });
  await log.grow(299);
  const destination = recording(log.destination);
  expect(await log.exportNow({ destination })).toEqual({ from: 300, size: 600 });
  expect(destination.paths.slice(-2)).toEqual(["checkpoints/last", "checkpoint"]);
  expect(destination.paths.filter((path) => path.startsWith("tile/")).sort()).toEqual([
    "tile/0/001",
    "tile/0/002.p/88",
    "tile/1/000.p/2",
    "tile/entries/001",
    "tile/entries/002.p/88",
  ]);
  const tiles = filesIn(log.folder).filter((path) => path.startsWith("tile/"));
  expect(tiles.filter((path) => path.includes("001.p"))).toEqual([]);
  for (const path of tiles)
    expect(readFileSync(join(log.folder, path)).equals(await log.log.tile(parseTilePath(path)))).toBe(true);

  await log.exportNow({ destination: Object.assign(destination, { write: vi.fn(), swap: vi.fn() }) });
  expect(destination.swap).not.toHaveBeenCalled();
});

test("a tree with three levels of tiles is exported across the boundary", async () => {
  const log = await history();
  await log.grow(...Array(15).fill(4095), 4000);
  await log.exportNow({ stageLeaves: 30_000 });
  await log.grow(400);
  await log.exportNow();
  expect(await provenSize(log)).toBe(65_843);
  for (const path of ["tile/1/000", "tile/1/001.p/1", "tile/2/000.p/1"])
    expect(readFileSync(join(log.folder, path)).equals(await log.log.tile(parseTilePath(path)))).toBe(true);
}, 180_000);

test("a static reader finds the same kept checkpoint for each leaf as the log does", async () => {
  const step = fc.record({
    count: fc.constantFrom(1, 5, 254, 255, 600),
    isNewMinute: fc.boolean(),
    isExported: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(
      fc.array(step, { maxLength: 7 }),
      fc.constantFrom(1, 300, 9999),
      async (steps, stageLeaves) => {
        const log = await history();
        for (const { count, isNewMinute, isExported } of steps) {
          if (isNewMinute) await log.grow(count);
          else await log.log.append(cheapEnvelopes(count));
          if (isExported) await log.exportNow({ stageLeaves });
        }
        const { size } = await log.exportNow({ stageLeaves });
        const readKept = await openExportedKept(log.destination);
        for (let index = 0; index <= size; index++)
          expect((await readKept(index))?.note).toBe(await log.log.checkpointCovering(index));
      },
    ),
    { numRuns: 10 },
  );
});

test("leaves that no quorum has witnessed are not exported", async () => {
  const log = await history();
  await log.grow(3);
  log.witnesses.w1 = DOWN;
  expect((await log.log.append(cheapEnvelopes(300), AbortSignal.abort())).proof).toBeNull();
  expect(await log.exportNow()).toEqual({ from: 0, size: 5 });
  expect(filesIn(log.folder).filter((path) => path.startsWith("tile/"))).toEqual([
    "tile/0/000.p/5",
    "tile/entries/000.p/5",
  ]);
});

test("wherever an export is cut off it is a whole log, and the next run goes on from there", async () => {
  const log = await history();
  await log.grow(10);
  await log.exportNow();
  await log.grow(300, 10, 300, 10);
  const sizes = new Set<number>();
  for (let allowed = 0, isDone = false; !isDone; allowed++) {
    let left = allowed;
    const failing = (write) => async (file, previous?) => {
      if (left-- <= 0) throw new Error("cut off");
      return write(file, previous);
    };
    const { write, swap } = log.destination;
    const destination = { ...log.destination, write: failing(write), swap: failing(swap) };
    isDone = await log.exportNow({ destination, stageLeaves: 200 }).then(Boolean, ({ message }) => {
      expect(message).toBe("cut off");
      return false;
    });
    sizes.add(await provenSize(log));
  }
  expect([...sizes]).toEqual([12, 313, 625, 636]);
  const readKept = await openExportedKept(log.destination);
  for (const index of [0, 12, 313, 324, 600, 625])
    expect((await readKept(index)).note).toBe(await log.log.checkpointCovering(index));
});

test("a destination that holds another log, history or format, or more leaves, is left as it is", async () => {
  const [log, stranger] = [await history(), await history()];
  await log.grow(10);
  await log.exportNow();
  const before = [filesIn(log.folder), readFileSync(join(log.folder, "checkpoint"), "utf8")];
  const refusal = (exporting: Promise<unknown>) => exporting.catch(({ code }) => code);
  expect(await refusal(stranger.exportNow({ destination: log.destination }))).toBe("export-mismatch");

  // The same key, with witnesses that have forgotten the first history.
  const store = memoryLogStore();
  const twin = await log.open({
    store,
    connectWitness: ({ name }) =>
      createWitness({
        key: log.keys[name],
        logs: log.policy.logs,
        store: memoryWitnessStore(),
        now: () => log.clock.time,
      }).addCheckpoint,
  });
  await twin.append(cheapEnvelopes(2));
  expect(await refusal(log.exportNow({ store }))).toBe("export-ahead");
  await twin.append(cheapEnvelopes(20));
  expect(await refusal(log.exportNow({ store }))).toBe("export-mismatch");
  writeFileSync(join(log.folder, "FORMAT"), "sello export 2\n");
  await expect(log.exportNow()).rejects.toThrow("upgrade sello-receipts");
  expect([filesIn(log.folder), readFileSync(join(log.folder, "checkpoint"), "utf8")]).toEqual(before);

  writeFileSync(join(stranger.folder, "checkpoint"), "some other tiled log");
  expect(await refusal(stranger.exportNow())).toBe("export-mismatch");
});

test("an exporter that another has overtaken does not move the checkpoint back", async () => {
  const log = await history();
  await log.exportNow();
  await log.grow(10);
  async function swap(file, previous) {
    await log.grow(10);
    await log.exportNow();
    return log.destination.swap(file, previous);
  }
  await expect(log.exportNow({ destination: { ...log.destination, swap } })).rejects.toMatchObject({
    code: "export-raced",
  });
  expect(await provenSize(log)).toBe(23);
});

test("a damaged leaf in the store never reaches the export", async () => {
  const log = await history();
  await log.exportNow();
  await log.grow(300);
  const readLeaves = async (indexes: number[]) =>
    (await log.store.readLeaves(indexes)).map((leaf, i) => (indexes[i] === 7 ? leaf.slice(1) : leaf));
  await expect(log.exportNow({ store: { ...log.store, readLeaves } })).rejects.toMatchObject({
    code: "store-damaged",
  });
  expect(filesIn(log.folder)).not.toContain("tile/entries/000");
  expect(await provenSize(log)).toBe(1);
});

test("a folder that holds anything else is not made into an export", async () => {
  const log = await history();
  mkdirSync(log.folder, { recursive: true });
  writeFileSync(join(log.folder, "log.key.json"), "{}");
  await expect(log.exportNow()).rejects.toMatchObject({ code: "export-mismatch" });
  expect(filesIn(log.folder)).toHaveLength(1);
});
