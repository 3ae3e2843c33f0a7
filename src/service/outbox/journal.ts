import { closeSync, fdatasync, ftruncateSync, openSync, writeSync } from "node:fs";
import { promisify } from "node:util";
import { groupCommit } from "./group-commit.ts";

/** The step in which a journal grows. */
export const JOURNAL_STEP_BYTES = 64 * 1024;
const sync = promisify(fdatasync);

/** An append-only file with one writer. */
export interface Journal {
  readonly path: string;
  /** The bytes that are written or spoken for. */
  used(): number;
  /**
   * Resolves once the record is on disk.
   *
   * @param reserve Room to set aside for a later record or, if negative, room set aside for this one.
   */
  append(record: Buffer, reserve?: number): Promise<void>;
  /** Waits for what is being written. */
  close(): Promise<void>;
}

/** Continues a file after its first `size` bytes or, without a size, makes it. */
export function openJournal(path: string, existingSize?: number): Journal {
  const fd = openSync(path, existingSize === undefined ? "wx" : "r+", 0o600);
  let size = existingSize ?? 0;
  let used = size;
  // Room is taken by writing zeros. A full disk then refuses a call as it begins and not as it
  // finishes, and a commit need not sync the file's length.
  let allocated = size;

  function write(bytes: Buffer, position: number): void {
    for (let done = 0; done < bytes.length; )
      done += writeSync(fd, bytes, done, bytes.length - done, position + done);
  }

  const commit = groupCommit<Buffer, void>(async (records) => {
    const bytes = Buffer.concat(records);
    try {
      write(bytes, size);
      allocated = Math.max(allocated, size + bytes.length);
      await sync(fd);
      size += bytes.length;
      return undefined;
    } catch (failure) {
      // The callers are told that these records failed, so a crash must not bring them back.
      allocated = size;
      ftruncateSync(fd, size);
      throw failure;
    }
  });

  return {
    path,
    used: () => used,
    async append(record, reserve = 0) {
      const needed = record.length + reserve;
      while (allocated < used + needed) {
        write(Buffer.alloc(JOURNAL_STEP_BYTES), allocated);
        allocated += JOURNAL_STEP_BYTES;
      }
      used += needed;
      try {
        await commit(record);
      } catch (failure) {
        used -= needed;
        throw failure;
      }
    },
    async close() {
      await commit(Buffer.alloc(0)).finally(() => closeSync(fd));
    },
  };
}
