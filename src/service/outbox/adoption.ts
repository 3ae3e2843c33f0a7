import { open, rename, rm, stat } from "node:fs/promises";
import { SelloError } from "../../error.ts";
import { replaceFile } from "../../io/files.ts";
import { listOutbox, type OutboxFile, outboxPath, unlessGone } from "./folder.ts";
import { type Lookout, NOBODY } from "./presence.ts";
import { type Replay, replay } from "./record.ts";

/** A socket that is bound but not yet listening looks dead, so a young one is left in place. */
const STALE_SOCKET_MS = 60_000;

/** The journals whose notaries are surely dead. Their old sockets are cleared away. */
export async function findOrphans(folder: string, self: string, lookout: Lookout): Promise<OutboxFile[]> {
  const orphans: OutboxFile[] = [];
  for (const file of await listOutbox(folder)) {
    if (file.owner === self || !(await lookout.isDead(file.owner))) continue;
    if (file.kind === "journal") orphans.push(file);
    if (file.kind !== "sock") continue;
    const made = (await stat(file.path).catch(unlessGone))?.mtimeMs ?? 0;
    if (Date.now() - made > STALE_SOCKET_MS) await rm(file.path, { force: true });
  }
  return orphans;
}

/**
 * Takes a journal over where it lies, which needs no room on the disk. The rename succeeds for
 * one process only; the others get undefined.
 */
export async function adopt(
  folder: string,
  orphan: OutboxFile,
  owner: string,
  report: (problem: SelloError) => void,
): Promise<(Replay & { path: string }) | undefined> {
  const path = outboxPath(folder, { ...orphan, owner });
  if (!(await rename(orphan.path, path).then(() => true, unlessGone))) return undefined;
  try {
    const file = await open(path, "r+");
    try {
      const bytes = await file.readFile();
      const found = replay(bytes);
      if (found.damage) {
        const copy = outboxPath(folder, { ...orphan, owner: NOBODY, kind: "damaged" });
        // On disk before going on, for the journal is removed once its sound lines are published.
        await replaceFile(copy, bytes, 0o600);
        const message = `a journal is damaged: ${found.damage}, so receipts may be lost; the rest is being published, and a copy is kept as ${copy}`;
        report(new SelloError("outbox-damaged", message));
      }
      // The dead process may have written a final receipt and not synced it. If that were published
      // and then lost to a power cut, the interrupted receipt would be published as well.
      await file.datasync();
      return { ...found, path };
    } finally {
      await file.close();
    }
  } catch (failure) {
    await rename(path, orphan.path);
    throw failure;
  }
}
