import { existsSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { expected, SelloError } from "../../src/error.ts";
import { readBytes, replaceFile } from "../../src/io/files.ts";
import { request } from "../../src/io/request.ts";
import { MAX_NOTE_BYTES } from "../../src/limits.ts";

/** Room for an error page in place of a small file. */
export const MAX_ERROR_BYTES = 64 * 1024;

/** Where an export can be read. */
export interface Source {
  /** For messages. */
  name: string;
  /** Undefined if there is no such file. */
  read(path: string, maxBytes: number): Promise<Uint8Array | undefined>;
}

export interface ExportFile {
  path: string;
  bytes: Uint8Array<ArrayBuffer>;
  headers: Record<string, string>;
}

/** Where an export can be written. Each write is whole or absent, and durable once it resolves. */
export interface Destination extends Source {
  write(file: ExportFile): Promise<void>;
  /** Writes a small file only if it still holds `previous`, and says whether it did. */
  swap(file: ExportFile, previous: Uint8Array | undefined): Promise<boolean>;
  /** Removes a folder of partial tiles, if it is there. */
  removePartials(folder: string): Promise<void>;
}

export function folderDestination(folder: string): Destination {
  const read: Source["read"] = (path, maxBytes) =>
    readBytes(join(folder, path), { what: "exported file", maxBytes }).catch((thrown) => {
      if (expected(thrown).code === "file-missing") return undefined;
      throw thrown;
    });
  const write: Destination["write"] = ({ path, bytes }) => replaceFile(join(folder, path), bytes);
  return {
    name: folder,
    read,
    write,
    async swap(file, previous) {
      if (!isSame(await read(file.path, MAX_NOTE_BYTES), previous)) return false;
      if (file.path === "FORMAT") await requireUnused(folder);
      await write(file);
      return true;
    },
    removePartials: (path) => rm(join(folder, path), { recursive: true, force: true }),
  };
}

/** Whatever else the folder holds would be published with the export, and that may be a private key. */
async function requireUnused(folder: string): Promise<void> {
  const names = existsSync(folder) ? await readdir(folder) : [];
  // A new file system has `lost+found`, and a first run that was killed may have left a draft.
  const other = names.find((name) => name !== "lost+found" && !name.startsWith("FORMAT."));
  if (other)
    throw new SelloError(
      "export-mismatch",
      `${folder} holds ${other}, and no export; name a new or empty folder`,
    );
}

/** An export as a web server or a CDN shows it. */
export function httpSource(url: string): Source {
  const prefix = url.replace(/\/$/, "");
  return {
    name: prefix,
    async read(path, maxBytes) {
      const { status, body } = await request(`${prefix}/${path}`, {
        maxBytes: Math.max(maxBytes, MAX_ERROR_BYTES),
      });
      if (status === 200) return body;
      if (status === 404) return undefined;
      throw new SelloError("unreachable", `${prefix}/${path} answered ${status}`);
    },
  };
}

export function isSame(a: Uint8Array | undefined, b: Uint8Array | undefined): boolean {
  return a && b ? equalBytes(a, b) : a === b;
}
