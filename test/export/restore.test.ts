import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { type RestoreOptions, restoreLog } from "../../log-server/export/restore.ts";
import { memoryLogStore } from "../../log-server/store/memory.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { publish } from "../../src/client/publish.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { IndexTree } from "../../src/tlog/index-tree.ts";
import { provenLookup } from "../log/fixtures.ts";
import { sharedCluster } from "../support/postgres.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cheapEnvelopes, contentsOf, history } from "./history.ts";

const database = sharedCluster();

async function exported(...counts: number[]) {
  const log = await history();
  await log.grow(...counts);
  await log.exportNow();
  const restore = (store = memoryLogStore(), options: Partial<RestoreOptions> = {}) =>
    restoreLog({ source: log.destination, log: log.trusted, store, batchLeaves: 100, ...options });
  return { ...log, restore };
}

test.for(["LMDB", "PostgreSQL"])(
  "a log moves from LMDB to %s, and goes on with the same witnesses",
  async (kind, context) => {
    const store = await openLogStore(kind === "LMDB" ? tempDir() : (await database(context)).url);
    const old = await history(await openLogStore(tempDir()));
    const restore = () => restoreLog({ source: old.destination, log: old.trusted, store, batchLeaves: 100 });
    const reference = randomBytes(32);
    const sent = cheapEnvelopes(40, reference);
    const placed = await publish(old.log, old.trusted, sent);
    await old.grow(300, 5, 300);
    await old.exportNow();
    expect(await restore()).toEqual({ from: 0, size: 650 });
    // The log goes on meanwhile, and replaces its last kept checkpoint.
    await old.log.append(cheapEnvelopes(9));
    await old.grow(9);
    await old.exportNow();
    expect(await restore()).toEqual({ from: 650, size: 670 });
    expect(await restore()).toEqual({ from: 670, size: 670 });
    expect(await contentsOf(store)).toEqual(await contentsOf(old.store));
    expect((await store.readChains(0, 670)).size).toBeGreaterThan(512);
    await old.log.close();

    const moved = await old.open({ store });
    expect(await publish(moved, old.trusted, sent)).toEqual(placed);
    expect(await publish(moved, old.trusted, cheapEnvelopes(1, reference))).toMatchObject([{ index: 670 }]);
    expect((await provenLookup(moved, old.trusted, reference)).receipts).toHaveLength(41);
    expect(old.codes()).toEqual([]);
  },
);

test("a restore that is cut off at any write cannot be served, and can be finished", async () => {
  const log = await exported(150, 150, 5);
  const whole = await contentsOf(log.store);
  let cuts = 0;
  for (let isDone = false; !isDone; cuts++) {
    const store = memoryLogStore();
    let left = cuts;
    const failing = (write) => async (value) => {
      if (left-- === 0) throw new Error("cut off");
      return write(value);
    };
    const dying = { ...store, commit: failing(store.commit), saveWitnessed: failing(store.saveWitnessed) };
    isDone = await log.restore(dying).then(Boolean, () => false);
    if (!isDone) await expect(log.open({ store })).rejects.toThrow("a restore did not finish");
    await log.restore(store);
    expect(await contentsOf(store)).toEqual(whole);
  }
  expect(cuts).toBe(9);
});

const flip = (bytes: Buffer) => bytes.fill(bytes[100] ^ 1, 100, 101);
const json = (change) => (bytes: Buffer) => JSON.stringify(change(JSON.parse(String(bytes))));

test.each([
  ["a changed leaf", "tile/entries/001", flip, "tiles-inconsistent"],
  ["a lost bundle", "tile/entries/001", undefined, "tile-missing"],
  ["a lost page of checkpoints", "checkpoints/001", undefined, "export-damaged"],
  ["a page cut short", "checkpoints/001", (bytes) => bytes.subarray(0, 50), "export-damaged"],
  [
    "a kept checkpoint of another size",
    "checkpoints/000",
    json(([a, b]) => [{ ...b, size: a.size }, b]),
    "export-damaged",
  ],
  [
    "a checkpoint without its quorum",
    "checkpoint",
    (bytes) => String(bytes).replace(/— witness.*\n/, ""),
    "quorum-missing",
  ],
  [
    "a checkpoint that was changed",
    "checkpoint",
    (bytes) => String(bytes).replace("\n609\n", "\n608\n"),
    "note-signature-invalid",
  ],
])("an export with %s is refused", async (_, path, damage, code) => {
  const log = await exported(300, 300, 5);
  const file = join(log.folder, path);
  if (damage) writeFileSync(file, damage(readFileSync(file)));
  else rmSync(file);
  const store = memoryLogStore();
  await expect(log.restore(store)).rejects.toMatchObject({ code });
  expect(await store.readSize()).toBeLessThan(609);
});

test("a wrong index root is found, even under a witnessed checkpoint", async () => {
  // The log forgets to index one receipt, and its plain witnesses cosign all the same.
  const add = vi.spyOn(IndexTree.prototype, "add").mockImplementationOnce(() => {});
  const log = await exported(5).finally(() => add.mockRestore());
  await expect(log.restore()).rejects.toMatchObject({ code: "index-root-wrong" });
});

test("a store that holds another log, or more of this one, is left as it is", async () => {
  const [log, other] = [await exported(5), await exported(2)];
  await log.grow(5);
  for (const { store } of [log, other]) {
    const before = await contentsOf(store);
    await expect(log.restore(store)).rejects.toMatchObject({ code: "store-mismatch" });
    expect(await contentsOf(store)).toEqual(before);
  }
});

test("a log restored from an export that lagged its witnesses takes no appends", async () => {
  const log = await exported(5);
  await log.grow(5);
  await log.log.close();
  const store = memoryLogStore();
  await log.restore(store);
  const restored = await log.open({ store, quorumWaitMs: 50 });
  const append = () => restored.append(cheapEnvelopes(1)).catch(({ code }) => code);
  await expect.poll(append, { timeout: 30_000 }).toBe("witness-conflict");
  expect(log.problems.at(-1).message).toContain("has seen 13 leaves");
  expect(await store.readSize()).toBe(7);
});
