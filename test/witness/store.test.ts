import { expect, onTestFinished, test } from "vitest";
import { openWitnessStore } from "../../log-server/witness/open-store.ts";
import { memoryWitnessStore } from "../../log-server/witness/store.ts";
import { sharedCluster } from "../support/postgres.ts";
import { tempDir } from "../support/temp-dir.ts";

const database = sharedCluster();
const bytes = (byte: number, length = 4) => new Uint8Array(length).fill(byte);

test.for(["memory", "lmdb", "postgres"])("of many swaps in a %s store, one wins", async (kind, context) => {
  const store =
    kind === "memory"
      ? memoryWitnessStore()
      : await openWitnessStore(kind === "lmdb" ? tempDir() : (await database(context)).url);
  onTestFinished(() => store.close());
  const read = async (key: string) => [...(await store.get(key))];
  expect(await store.get("a")).toBeUndefined();
  expect(await store.swap("a", bytes(1), bytes(2))).toBe(false);
  for (const base of [10, 20]) {
    const old = await store.get("a");
    const won = await Promise.all([0, 1, 2, 3, 4].map((i) => store.swap("a", old, bytes(base + i))));
    expect(won.filter(Boolean)).toHaveLength(1);
    expect(await read("a")).toEqual([...bytes(base + won.indexOf(true))]);
  }
  await store.put("b", bytes(7, 2_000_000));
  expect((await store.get("b")).length).toBe(2_000_000);
  await store.put("b", bytes(8));
  expect(await read("b")).toEqual([8, 8, 8, 8]);
});

test("a witness's write outlives a crash of a database whose default is not to wait for the disk", async (context) => {
  const { cluster, url } = await database(context);
  const store = await openWitnessStore(url);
  onTestFinished(() => store.close());
  await store.swap("a", undefined, bytes(1));
  await cluster.crash();
  await cluster.start();
  await expect.poll(() => store.get("a"), { timeout: 30_000 }).toEqual(bytes(1));
});
