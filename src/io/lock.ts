import { mkdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { durable, openLmdb } from "./lmdb.ts";

export interface Lock {
  /** Runs an edit while no other process or thread of this machine does. */
  hold<T>(edit: () => T): Promise<T>;
  close(): Promise<void>;
}

/**
 * A lock file would outlive a killed holder and stop every writer until a person came. The system
 * frees LMDB's write lock when its holder dies, so this is a transaction on an empty store in `folder`.
 */
export async function openLock(folder: string): Promise<Lock> {
  const store = await openLmdb(folder, { kind: "chain-lock", version: 1 });
  return { hold: (edit) => durable(store.transaction(edit)), close: () => store.close() };
}

/** Opening a store can block this thread until its lock is free, so it must not begin while an edit of ours waits. */
let lastEdit: Promise<unknown> = Promise.resolve();

/** Runs one short, asynchronous edit of a file under a lock of its own. */
export function withLock<T>(path: string, edit: () => Promise<T>): Promise<T> {
  const turn = lastEdit.then(async () => {
    // Made first, so that it does not become private along with the lock's folder.
    await mkdir(dirname(path), { recursive: true });
    // The dot keeps it out of `cp registry.json*`.
    const lock = await openLock(join(dirname(path), `.${basename(path)}.writers`));
    try {
      return await lock.hold(edit);
    } finally {
      await lock.close();
    }
  });
  lastEdit = turn.catch(() => {});
  return turn;
}
