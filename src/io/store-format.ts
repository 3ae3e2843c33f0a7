import { join } from "node:path";
import { expected, SelloError } from "../error.ts";
import { makePrivateFolder } from "./directory.ts";
import { createFile, readText } from "./files.ts";

export interface StoreFormat {
  kind: "log" | "witness" | "outbox" | "anchor" | "owner" | "audit" | "canary" | "chain-lock";
  version: number;
}

/**
 * Makes a store's folder, or checks that it holds this kind of store in this format.
 * The format is in a file of its own, so that a newer store is refused before anything opens it.
 */
export async function claimStoreFolder(folder: string, { kind, version }: StoreFormat): Promise<void> {
  const path = join(folder, "FORMAT");
  const format = `sello ${kind} store ${version}`;
  const read = async (): Promise<string> => (await readText(path, { what: "store format" })).trim();
  const found = await read().catch(async (missing) => {
    if (expected(missing).code !== "file-missing") throw missing;
    await makePrivateFolder(folder);
    // Another process may be making the same store; whichever wins, its file is whole.
    await createFile(path, `${format}\n`).catch(expected);
    return read();
  });
  if (found === format) return;
  const advice = found.startsWith(`sello ${kind} store `)
    ? "upgrade sello-receipts to open it"
    : "name another folder";
  throw new SelloError(
    "store-format",
    `${folder} holds a ${JSON.stringify(found)}, not a "${format}"; ${advice}`,
  );
}
