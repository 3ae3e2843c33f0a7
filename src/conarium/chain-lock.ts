import { mkdir, open, realpath } from "node:fs/promises";
import { dirname } from "node:path";
import { durable, openLmdb } from "../io/lmdb.ts";

export interface ChainLock {
  /** Runs a synchronous edit of the chain while no other process or thread does. */
  hold<T>(edit: () => T): Promise<T>;
  close(): Promise<void>;
}

/**
 * The lock on a chain's file, which is made if it is missing. A lock file would outlive a killed
 * holder and stop every writer until a person came. The system frees LMDB's write lock when its
 * holder dies, so this is a transaction on an empty store in `PATH.writers`.
 */
export async function openChainLock(path: string): Promise<ChainLock> {
  await mkdir(dirname(path), { recursive: true });
  await (await open(path, "a", 0o600)).close();
  const store = await openLmdb(`${await realpath(path)}.writers`, { kind: "chain-lock", version: 1 });
  return { hold: (edit) => durable(store.transaction(edit)), close: () => store.close() };
}
