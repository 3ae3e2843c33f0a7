import { randomUUID } from "node:crypto";
import { link, mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, SelloError } from "../error.ts";
import { readBounded } from "./bounded.ts";

const MAX_SETTINGS_BYTES = 1024 * 1024;

interface FileRead {
  /** What the file should hold, for messages. */
  what: string;
  /** How to get such a file, for when it is missing. */
  advice?: string;
  maxBytes?: number;
}

export async function readBytes(
  path: string,
  { what, advice, maxBytes = MAX_SETTINGS_BYTES }: FileRead,
): Promise<Uint8Array> {
  let bytes: Uint8Array | undefined;
  try {
    bytes = await readBounded((await open(path)).createReadStream(), maxBytes);
  } catch (cause) {
    if (!hasErrorCode(cause, "ENOENT")) {
      throw new SelloError("file-unreadable", `cannot read the ${what} at ${path}: ${messageOf(cause)}`, {
        cause,
      });
    }
    throw new SelloError("file-missing", `there is no ${what} at ${path}${advice ? `; ${advice}` : ""}`);
  }
  if (!bytes)
    throw new SelloError("file-too-large", `the ${what} at ${path} is over the limit of ${maxBytes} bytes`);
  return bytes;
}

/** UTF-8, without its byte order mark. */
export async function readText(path: string, read: FileRead): Promise<string> {
  const bytes = await readBytes(path, read);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new SelloError(
      "file-unreadable",
      `the ${read.what} at ${path} is not UTF-8 text; save it as UTF-8`,
    );
  }
}

/** Writes a new file, whole or not at all, and never over an existing one. */
export async function createFile(path: string, data: string | Uint8Array, mode = 0o644): Promise<void> {
  await publish(path, data, mode, (draft) =>
    link(draft, path).catch((cause) => {
      if (!hasErrorCode(cause, "EEXIST")) throw cause;
      throw new SelloError("file-exists", `${path} already exists, and is never overwritten`);
    }),
  );
}

/** Writes a file so that a reader, or a crash, finds either the old contents or the new. */
export function replaceFile(path: string, data: string | Uint8Array, mode = 0o644): Promise<void> {
  return publish(path, data, mode, rename);
}

/** Makes an empty file, unsynced, unless it exists. Of several processes that try, one gets true. */
export async function claimFile(path: string, mode?: number): Promise<boolean> {
  try {
    await writeFile(path, "", { flag: "wx", mode });
    return true;
  } catch (thrown) {
    if (hasErrorCode(thrown, "EEXIST")) return false;
    throw thrown;
  }
}

export function hasErrorCode(thrown: unknown, code: string): boolean {
  return thrown instanceof Error && (thrown as NodeJS.ErrnoException).code === code;
}

async function publish(
  path: string,
  data: string | Uint8Array,
  mode: number,
  move: typeof link,
): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, data, { flag: "wx", mode, flush: true });
    await move(draft, path);
    await syncFolder(dirname(path));
  } finally {
    await rm(draft, { force: true });
  }
}

/** Makes a folder's entries survive a power cut. Windows can do without, and cannot do it. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}
