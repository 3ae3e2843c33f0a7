import { chmodSync, chownSync, closeSync, fsyncSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { mkdir, open, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { durable, openLmdb } from "../io/lmdb.ts";

export interface FileLock {
  /** Past any links: replacing a link would leave its target, which others read, as it was. */
  path: string;
  /** Runs a synchronous edit of the file while no other process or thread does. */
  hold<T>(edit: () => T): Promise<T>;
  /**
   * Within `hold`: puts a draft in the file's place, so that a crash leaves the old contents or the
   * new. `write` makes the draft and flushes it.
   */
  replace(write: (draft: string) => void): void;
  close(): Promise<void>;
}

/**
 * The lock on a chain or a sidecar, which is made with `mode` if it is missing. A lock file would
 * outlive a killed holder and stop every writer until a person came. The system frees LMDB's write
 * lock when its holder dies, so this is a transaction on an empty store in `PATH.writers`.
 */
export async function openFileLock(given: string, mode = 0o600): Promise<FileLock> {
  await mkdir(dirname(given), { recursive: true });
  await (await open(given, "a", mode)).close();
  const path = await realpath(given);
  const folder = `${path}.writers`;
  const store = await openLmdb(folder, { kind: "chain-lock", version: 1 });
  return {
    path,
    hold: (edit) => durable(store.transaction(edit)),
    // The draft has one name, so that the next edit clears away what a killed one left.
    replace: (write) => replace(path, join(folder, "draft"), write),
    close: () => store.close(),
  };
}

function replace(path: string, draft: string, write: (draft: string) => void): void {
  try {
    const { uid, gid, mode } = statSync(path);
    write(draft);
    // Stamping as root must not take a chain from the service that writes it.
    chownSync(draft, uid, gid);
    chmodSync(draft, mode);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
  // Before the lock is released: a power cut must not undo the rename under a writer's next receipt.
  if (process.platform !== "win32") withFile(dirname(path), fsyncSync);
}

export function withFile(path: string, use: (fd: number) => void): void {
  const fd = openSync(path, "r");
  try {
    use(fd);
  } finally {
    closeSync(fd);
  }
}
