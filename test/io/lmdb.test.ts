import { expect, onTestFinished, test } from "vitest";
import { openLmdb } from "../../src/io/lmdb.ts";
import { tempDir } from "../support/temp-dir.ts";

test("a store takes more readers than LMDB's default of 126", async () => {
  const store = await openLmdb(tempDir(), { kind: "witness", version: 1 });
  onTestFinished(() => store.close());
  // A snapshot takes one slot, as a process does.
  const snapshots = Array.from({ length: 130 }, (_, i) => {
    store.putSync("key", Uint8Array.of(i));
    return store.useReadTransaction();
  });
  const seen = snapshots.map((transaction) => store.get("key", { transaction })?.[0]);
  for (const snapshot of snapshots) snapshot.done();
  expect(seen).toEqual([...snapshots.keys()]);
});
