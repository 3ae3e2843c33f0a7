import { durable, openLmdb } from "../../src/io/lmdb.ts";
import { isSameValue, type WitnessStore } from "./store.ts";

/** A witness's store in a folder, which several processes may share. */
export async function openLmdbWitnessStore(folder: string): Promise<WitnessStore> {
  const db = await openLmdb(folder, { kind: "witness", version: 1 });
  return {
    async get(key) {
      // Without this, another process's writes would not show.
      db.resetReadTxn();
      return db.get(key);
    },
    async put(key, value) {
      await durable(db.put(key, value));
    },
    swap: (key, old, value) =>
      durable(
        db.childTransaction(() => {
          if (!isSameValue(db.get(key), old)) return false;
          db.putSync(key, value);
          return true;
        }),
      ),
    close: () => db.close(),
  };
}
