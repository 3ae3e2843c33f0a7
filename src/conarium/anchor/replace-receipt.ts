import { appendFileSync, constants, copyFileSync, readSync, statSync, truncateSync } from "node:fs";
import { MAX_CONARIUM_RECEIPT_BYTES } from "../../limits.ts";
import { ConariumError } from "../failure.ts";
import { type FileLock, withFile } from "../file-lock.ts";

interface Replacement {
  text: string;
  replacement: string;
  /** The file's size before `text` was read from it as its last receipt. */
  sizeBefore: number;
}

/** Swaps the text of a receipt near the end of a chain, and keeps every other byte, those appended since included. */
export function replaceReceipt(
  lock: FileLock,
  { text, replacement, sizeBefore }: Replacement,
): Promise<void> {
  const { path } = lock;
  return lock.hold(() => {
    const { size } = statSync(path);
    // Room for the receipt, and for as much white space after it.
    const start = Math.min(size, Math.max(0, sizeBefore - 2 * MAX_CONARIUM_RECEIPT_BYTES));
    const tail = Buffer.alloc(size - start);
    withFile(path, (fd) => readSync(fd, tail, 0, tail.length, start));
    // This head was stamped before.
    if (tail.includes(replacement)) return;
    const at = tail.lastIndexOf(text);
    if (at < 0) throw changed(path);

    const rest = Buffer.concat([Buffer.from(replacement), tail.subarray(at + Buffer.byteLength(text))]);
    lock.replace((draft) => {
      copyFileSync(path, draft, constants.COPYFILE_FICLONE);
      truncateSync(draft, start + at);
      appendFileSync(draft, rest, { flush: true });
      // Only a writer that ignores the lock can have added anything.
      if (statSync(path).size !== size) throw changed(path);
    });
  });
}

function changed(file: string): ConariumError {
  return new ConariumError(
    "stamp-failed",
    `the proof is saved, but ${file} changed before its head's anchor was filled in; stop its writer and stamp again`,
  );
}
