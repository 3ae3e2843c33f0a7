import { chmodSync, chownSync, closeSync, fsyncSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { mkdir, open, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Lock, openLock } from "../io/lock.ts";

export interface FileLock extends Lock {
  /** Past any links: replacing a link would leave its target, which others read, as it was. */
  path: string;
  /**
   * Within `hold`: puts a draft in the file's place, so that a crash leaves the old contents or the
   * new. `write` makes the draft and flushes it.
   */
  replace(write: (draft: string) => void): void;
}

/** The lock on a chain or a sidecar, which is made with `mode` if it is missing. Edits under it are synchronous. */
export async function openFileLock(given: string, mode = 0o600): Promise<FileLock> {
  await mkdir(dirname(given), { recursive: true });
  await (await open(given, "a", mode)).close();
  const path = await realpath(given);
  const folder = `${path}.writers`;
  return {
    ...(await openLock(folder)),
    path,
    // The draft has one name, so that the next edit clears away what a killed one left.
    replace: (write) => replace(path, join(folder, "draft"), write),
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
