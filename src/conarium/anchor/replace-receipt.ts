import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname } from "node:path";
import { MAX_CONARIUM_RECEIPT_BYTES } from "../../limits.ts";
import { ConariumError } from "../failure.ts";

export interface Replacement {
  text: string;
  replacement: string;
  /** The file's size before `text` was read from it as its last receipt. */
  sizeBefore: number;
}

/**
 * Swaps the text of a receipt near the end of a chain, and keeps every other byte, those appended
 * since included. Call it under the chain's lock, which is why it is synchronous. The file is
 * replaced whole, so a crash leaves the old chain or the new.
 */
export function replaceReceipt(file: string, { text, replacement, sizeBefore }: Replacement): void {
  const path = fs.realpathSync(file);
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    fs.copyFileSync(path, draft, fs.constants.COPYFILE_EXCL | fs.constants.COPYFILE_FICLONE);
    const { size } = fs.statSync(draft);
    // Room for the receipt, and for as much white space after it.
    const start = Math.min(size, Math.max(0, sizeBefore - 2 * MAX_CONARIUM_RECEIPT_BYTES));
    const tail = Buffer.alloc(size - start);
    withFile(draft, (fd) => fs.readSync(fd, tail, 0, tail.length, start));
    // This head was stamped before.
    if (tail.includes(replacement)) return;
    const at = tail.lastIndexOf(text);
    if (at < 0) throw changed(file);

    fs.truncateSync(draft, start + at);
    const rest = Buffer.concat([Buffer.from(replacement), tail.subarray(at + Buffer.byteLength(text))]);
    // Stamping as root must not take the chain from the service that writes it.
    const { uid, gid } = fs.statSync(path);
    fs.chownSync(draft, uid, gid);
    fs.appendFileSync(draft, rest, { flush: true });
    // Only a writer that ignores the lock can have added anything.
    if (fs.statSync(path).size !== size) throw changed(file);
    fs.renameSync(draft, path);
    // Before the lock is released: a power cut must not undo the rename under a writer's next receipt.
    if (process.platform !== "win32") withFile(dirname(path), fs.fsyncSync);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

function withFile(path: string, use: (fd: number) => void): void {
  const fd = fs.openSync(path, "r");
  try {
    use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

function changed(file: string): ConariumError {
  return new ConariumError(
    "stamp-failed",
    `the proof is saved, but ${file} changed before its head's anchor was filled in; stop its writer and stamp again`,
  );
}
