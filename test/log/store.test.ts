import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, type TestContext, test } from "vitest";
import { openLmdbLogStore } from "../../log-server/store/lmdb.ts";
import type { LogStore, NewLeaf } from "../../log-server/store/log-store.ts";
import { memoryLogStore } from "../../log-server/store/memory.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { sharedCluster } from "../support/postgres.ts";
import { FROM_SOURCE } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

const database = sharedCluster();
const STORES: Record<string, (context: TestContext) => Promise<LogStore>> = {
  memory: async () => memoryLogStore(),
  lmdb: () => openLogStore(join(tempDir(), "a.store")),
  postgres: async (context) => openLogStore((await database(context)).url),
};

const filled = (byte: number, length = 32) => new Uint8Array(length).fill(byte);

/** Leaf i is `i + 1` bytes of i. Its hash at level l is 32 bytes of `10i + l`. */
function leaf(i: number, bucket?: number): NewLeaf {
  const levels = 1 + Math.log2((i + 1) & -(i + 1));
  return {
    bytes: filled(i, i + 1),
    hashes: Array.from({ length: levels }, (_, level) => filled(10 * i + level)),
    receipt:
      bucket === undefined ? undefined : { bucket, reference: filled(100 + i), digest: filled(200 + i) },
  };
}
const records = (...indexes: number[]) => indexes.map((index) => ({ index, reference: filled(100 + index) }));

describe.each(Object.keys(STORES))("a %s store", (kind) => {
  async function open(context: TestContext) {
    const store = await STORES[kind](context);
    onTestFinished(() => store.close());
    return store;
  }

  test("keeps the first identity that claims it", async (context) => {
    const store = await open(context);
    const first = { origin: "a.test/log", publicKey: "aa", bits: 8 };
    expect(await store.claim(first)).toEqual(first);
    expect(await store.claim({ origin: "b.test/log", publicKey: "bb", bits: 9 })).toEqual(first);
  });

  test("reads back leaves, hashes and receipts, in the order asked", async (context) => {
    const store = await open(context);
    const last = 2 ** 20 - 1;
    expect(await store.readSize()).toBe(0);
    await store.commit({ start: 0, leaves: [leaf(0), leaf(1, 7), leaf(2, last)] });
    await store.commit({ start: 3, leaves: [leaf(3, 7), leaf(4, 8), leaf(5, 7), leaf(6)] });
    expect(await store.readSize()).toBe(7);
    expect(await store.readLeaves([3, 0, 3])).toEqual([filled(3, 4), filled(0, 1), filled(3, 4)]);
    const nodes = [
      [2, 0],
      [0, 6],
      [1, 2],
    ].map(([level, index]) => ({ level, index }));
    expect(await store.readHashes(nodes)).toEqual([filled(32), filled(60), filled(51)]);
    expect(await store.findReceipts([leaf(5, 7), leaf(9, 7), leaf(2, last)].map((l) => l.receipt))).toEqual([
      5,
      undefined,
      2,
    ]);
    expect(await store.readRecords(0, 4)).toEqual(records(1, 2, 3));
    expect(await store.readBucket(7, 0, 7, 10)).toEqual(records(1, 3, 5));
    expect(await store.readBucket(7, 3, 5, 10)).toEqual(records(3));
    expect(await store.readBucket(7, 0, 7, 2)).toEqual(records(1, 3));
    expect(await store.readBucket(7, 6, 2, 10)).toEqual([]);
    expect(await store.readBucket(last, 0, 7, 10)).toEqual(records(2));
  });

  test("lets one of two racing commits move the head, and keeps nothing of the other", async (context) => {
    const store = await open(context);
    await store.commit({ start: 0, leaves: [leaf(0)] });
    const rivals = [
      [leaf(1, 1), leaf(2)],
      [leaf(3, 2), leaf(4)],
    ];
    const won = await Promise.all(
      rivals.map((leaves, i) => store.commit({ start: 1, leaves, chains: filled(i) })),
    );
    expect([...won].sort()).toEqual([false, true]);
    expect(await store.findReceipts(rivals.map(([first]) => first.receipt))).toEqual(
      won.map((w) => (w ? 1 : undefined)),
    );
    expect(await store.readBucket(1 + won.indexOf(false), 0, 9, 9)).toEqual([]);
    expect(await store.readChains(0, 9)).toEqual({ size: 3, chains: filled(won.indexOf(true)) });
    for (const start of [0, 2, 4]) expect(await store.commit({ start, leaves: [leaf(5)] })).toBe(false);
    expect(await store.readSize()).toBe(3);
  });

  test("answers empty questions, and holds the largest leaves and awkward text", async (context) => {
    const store = await open(context);
    expect(await Promise.all([store.readLeaves([]), store.readHashes([]), store.findReceipts([])])).toEqual([
      [],
      [],
      [],
    ]);
    const bytes = Uint8Array.from({ length: 65_535 }, (_, i) => (i * i) % 251);
    expect(await store.inTurn(() => store.commit({ start: 0, leaves: [{ ...leaf(0, 0), bytes }] }))).toBe(
      true,
    );
    expect(await store.readLeaves([0])).toEqual([bytes]);
    expect(await store.readBucket(0, 0, 2 ** 40, 1)).toEqual(records(0));
    const checkpoint = { size: 2 ** 40, note: `o'rigin\\ $1 "x"\n\n— né\n` };
    await store.saveSigned(checkpoint);
    expect(await store.readSigned()).toEqual(checkpoint);
    expect(await store.readEra()).toBe(await store.readEra());
  });

  test("finds the newest saved chains within a range", async (context) => {
    const store = await open(context);
    for (const start of [0, 1, 2, 3]) {
      await store.commit({
        start,
        leaves: [leaf(start)],
        chains: start % 2 ? filled(start, 9000) : undefined,
      });
    }
    expect(await store.readChains(0, 4)).toEqual({ size: 4, chains: filled(3, 9000) });
    expect((await store.readChains(1, 3)).size).toBe(2);
    expect(await store.readChains(2, 3)).toBeUndefined();
  });

  test("never moves a checkpoint back", async (context) => {
    const store = await open(context);
    expect([await store.readSigned(), await store.readWitnessed()]).toEqual([undefined, undefined]);
    for (const size of [5, 3]) {
      await store.saveSigned({ size, note: `${size}` });
      await store.saveWitnessed({ size, note: `${size}`, minute: size });
    }
    expect([await store.readSigned(), await store.readWitnessed(), await store.readKept(0)]).toMatchObject(
      Array(3).fill({ note: "5" }),
    );
  });

  test("keeps each minute's last checkpoint, which may gain cosignatures but is never renewed", async (context) => {
    const store = await open(context);
    const saves = [
      [2, "2 a", 1],
      [4, "4 a", 1],
      [6, "6 a", 2],
      [6, "6 a b", 3],
      [6, "6 later", 3],
      [8, "8 a", 3],
    ] as const;
    for (const [size, note, minute] of saves) {
      await store.saveWitnessed({ size, note, minute });
      expect((await store.readWitnessed()).note).toBe(note);
    }
    const covering = await Promise.all(
      [0, 3, 4, 7, 8].map(async (index) => (await store.readKept(index))?.note),
    );
    expect(covering).toEqual(["4 a", "4 a", "6 a b", "8 a", undefined]);
  });
});

test("an LMDB store in a newer format is refused", async () => {
  const folder = tempDir();
  writeFileSync(join(folder, "FORMAT"), "sello log store 2\n");
  await expect(openLmdbLogStore(folder)).rejects.toMatchObject({ code: "store-format" });
});

test("a write that the disk refuses fails whole, and the process and its store go on", () => {
  const script = `
    import { openLmdbLogStore } from ${JSON.stringify(new URL("../../log-server/store/lmdb.ts", import.meta.url))};
    const store = await openLmdbLogStore(process.argv[1]);
    for (const count of [2, 2000, 2]) {
      const leaves = Array(count).fill({ bytes: new Uint8Array(10000), hashes: [] });
      const outcome = await store.commit({ start: await store.readSize(), leaves }).catch(() => "failed");
      console.log(outcome, await store.readSize());
    }
    await store.close();`;
  const node = [process.execPath, ...FROM_SOURCE, "--input-type=module", "-e", script, tempDir()];
  const env = { ...process.env, NO_COLOR: "1", FORCE_COLOR: undefined };
  const run = spawnSync("sh", ["-c", 'ulimit -f 4000; exec "$@"', "sh", ...node], { encoding: "utf8", env });
  expect(run).toMatchObject({ status: 0, stdout: "true 2\nfailed 2\ntrue 4\n" });
});
