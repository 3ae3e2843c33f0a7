import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { type Key, open, type RootDatabase } from "lmdb";
import { messageOf, SelloError } from "../error.ts";
import { syncFolder } from "./files.ts";
import { claimStoreFolder, type StoreFormat } from "./store-format.ts";

/** Touches every page that is in use, and the list of free ones, and changes nothing. */
const READ_EVERY_PAGE = `
  const { open, ABORT } = require(process.argv[1]);
  const root = open({ path: process.argv[2], noSubdir: false, overlappingSync: false, encoding: "binary" });
  for (const { key: name } of [...root.getRange()]) {
    let table;
    try { table = root.openDB({ name, encoding: "binary", keyEncoding: "binary", create: false }); } catch {}
    for (const _ of table?.getRange() ?? []);
  }
  root.transactionSync(() => (root.putSync("probe", Buffer.alloc(1)), ABORT));`;

/**
 * Opens or makes a store in a folder that several processes may share. Values in the root are bytes.
 * Pass each asynchronous write through `durable`.
 */
export async function openLmdb(folder: string, format: StoreFormat): Promise<RootDatabase<Uint8Array, Key>> {
  await claimStoreFolder(folder, format);
  const root = open<Uint8Array, Key>({
    path: folder,
    noSubdir: false,
    encoding: "binary",
    // Each process that has the store open holds a slot, and LMDB's own 126 is few for a stdio server's copies.
    maxReaders: 4096,
    // With this, a commit would resolve before it is on disk.
    overlappingSync: false,
    // With this, a failed commit would also reject a promise of lmdb's own, and so end the process.
    eventTurnBatching: false,
  });
  const file = join(folder, "data.mdb");
  const { lastPageNumber, pageSize } = root.getStats() as { lastPageNumber: number; pageSize: number };
  // A sound file may be short too, if its last pages are free. Reading a page that is really
  // missing ends a process with SIGBUS, so another process finds out. Half a page would read as zeros.
  const { size } = statSync(file);
  if (size < (lastPageNumber + 1) * pageSize) {
    const lmdb = createRequire(import.meta.url).resolve("lmdb");
    if (size % pageSize !== 0 || spawnSync(process.execPath, ["-e", READ_EVERY_PAGE, lmdb, folder]).signal) {
      await root.close();
      throw new SelloError("store-damaged", `${file} has been cut short; restore it from a backup`);
    }
  }
  await syncFolder(folder);
  return root;
}

/** lmdb gives the cause of a failed commit in a second promise, which ends the process if nobody awaits it. */
export function durable<T>(write: Promise<T>): Promise<T> {
  return write.catch(async (thrown) => {
    await thrown.commitError?.catch((cause: unknown) => {
      const message = `the store could not be written (${messageOf(cause)}); check its disk for room and faults`;
      throw new SelloError("store-unavailable", message, { cause });
    });
    throw thrown;
  });
}
