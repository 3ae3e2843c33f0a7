import { open } from "lmdb";
import { syncFolder } from "../../src/io/files.ts";
import { claimStoreFolder } from "../../src/io/store-format.ts";
import { isSameValue, type WitnessStore } from "./store.ts";

/** A witness's store in a folder, which several processes may share. */
export async function openLmdbWitnessStore(folder: string): Promise<WitnessStore> {
  await claimStoreFolder(folder, { kind: "witness", version: 1 });
  // With overlapping sync a commit would resolve, and a cosignature leave, before it is on disk.
  const db = open<Uint8Array, string>({
    path: folder,
    noSubdir: false,
    encoding: "binary",
    overlappingSync: false,
  });
  await syncFolder(folder);
  return {
    async get(key) {
      // Without this, another process's writes would not show.
      db.resetReadTxn();
      return db.get(key);
    },
    async put(key, value) {
      await db.put(key, value);
    },
    swap: (key, old, value) =>
      db.transaction(() => {
        if (!isSameValue(db.get(key), old)) return false;
        db.putSync(key, value);
        return true;
      }),
    close: () => db.close(),
  };
}
