import { readdir, readFile, rm, statfs } from "node:fs/promises";
import { join } from "node:path";
import { SelloError } from "../../error.ts";
import { hasErrorCode, replaceFile } from "../../io/files.ts";
import { claimStoreFolder } from "../../io/store-format.ts";
import { createLookout, NOBODY, randomName } from "./presence.ts";
import { putRecord, type Replay, replay, type Stored } from "./record.ts";

// FORMAT                 the format's version
// OWNER.sock             a live notary
// OWNER.NAME.journal     envelopes that wait; renaming one changes its owner
// none.NAME.refused      envelopes that a log refused for good
// none.NAME.damaged      a copy of a journal in which a line failed its checksum or was no record

const FILE_NAME = /^([0-9a-f]{16}|none)(?:\.([0-9a-f]{16}))?\.(sock|journal|refused|damaged)$/;
/** Linux's numbers for NFS, SMB, CIFS, SMB2 and Ceph. */
const NETWORK_FILESYSTEMS = [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0xc36400];
const RETRIED_PER_JOURNAL = 2048;

export interface OutboxFile {
  path: string;
  owner: string;
  name: string;
  kind: "sock" | "journal" | "refused" | "damaged";
}

export async function claimOutbox(folder: string): Promise<void> {
  await claimStoreFolder(folder, { kind: "outbox", version: 1 });
  if (!NETWORK_FILESYSTEMS.includes((await statfs(folder)).type)) return;
  throw new SelloError(
    "outbox-not-local",
    `${folder} is on a network filesystem, where a live notary on another machine would look dead; put the outbox on a local disk or a block volume`,
  );
}

export function outboxPath(folder: string, { owner, name, kind }: Omit<OutboxFile, "path">): string {
  return join(folder, `${owner}.${name}.${kind}`);
}

export async function listOutbox(folder: string): Promise<OutboxFile[]> {
  return (await readdir(folder)).flatMap((file) => {
    const [, owner, name = "", kind] = FILE_NAME.exec(file) ?? [];
    return owner ? [{ path: join(folder, file), owner, name, kind: kind as OutboxFile["kind"] }] : [];
  });
}

/** Undefined for what another process has just taken or finished with. */
export function unlessGone(thrown: unknown): undefined {
  if (!hasErrorCode(thrown, "ENOENT")) throw thrown;
}

/** Writes a whole file that no notary owns. */
export function leaveFile(folder: string, kind: "journal" | "refused", entries: Stored[]): Promise<void> {
  const lines = entries.map((entry, id) => putRecord([{ ...entry, id }]));
  return replaceFile(
    outboxPath(folder, { owner: NOBODY, name: randomName(), kind }),
    Buffer.concat(lines),
    0o600,
  );
}

/** Makes the refused envelopes pending again, for any notary to publish. Returns how many. */
export async function retryRefused(folder: string): Promise<number> {
  const files = (await listOutbox(folder)).filter(({ kind }) => kind === "refused");
  let count = 0;
  while (files.length > 0) {
    const entries: Stored[] = [];
    const taken: string[] = [];
    while (files.length > 0 && entries.length < RETRIED_PER_JOURNAL) {
      const { path } = files.pop() as OutboxFile;
      const found = await readOutboxFile(path);
      entries.push(...(found?.entries ?? []).map((entry) => ({ ...entry, refusal: undefined })));
      if (!found?.damage) taken.push(path);
    }
    // A crash between these two leaves both copies, and equal envelopes are one entry of a log.
    await leaveFile(folder, "journal", entries);
    for (const path of taken) await rm(path, { force: true });
    count += entries.length;
  }
  return count;
}

export interface OutboxReport {
  /** Live notaries. */
  notaries: number;
  /** `running` counts the unfinished calls of live notaries; those of dead ones count in `depth`. */
  logs: { url: string; depth: number; oldestAgeMs: number; running: number }[];
  refused: { url: string; code: string; message: string; count: number }[];
  /** Files in which a line failed its checksum or was no record. */
  damaged: string[];
}

/** What every process has in an outbox. It changes nothing. */
export async function inspectOutbox(folder: string): Promise<OutboxReport> {
  const lookout = createLookout(folder);
  const alive = new Set<string>();
  const logs = new Map<string, OutboxReport["logs"][number]>();
  const refused = new Map<string, OutboxReport["refused"][number]>();
  const damaged: string[] = [];
  for (const { path, owner, kind } of await listOutbox(folder)) {
    if (!(await lookout.isDead(owner))) alive.add(owner);
    const found = kind === "journal" || kind === "refused" ? await readOutboxFile(path) : undefined;
    if (kind === "damaged" || (found?.damage && !alive.has(owner))) damaged.push(path);
    for (const { log: url, at, running, refusal } of found?.entries ?? []) {
      if (refusal) {
        const key = `${url} ${refusal.code}`;
        refused.set(key, { url, ...refusal, count: (refused.get(key)?.count ?? 0) + 1 });
        continue;
      }
      const log = logs.get(url) ?? { url, depth: 0, oldestAgeMs: 0, running: 0 };
      logs.set(url, log);
      if (running && alive.has(owner)) log.running++;
      else
        Object.assign(log, { depth: log.depth + 1, oldestAgeMs: Math.max(log.oldestAgeMs, Date.now() - at) });
    }
  }
  lookout.close();
  return { notaries: alive.size, logs: [...logs.values()], refused: [...refused.values()], damaged };
}

function readOutboxFile(path: string): Promise<Replay | undefined> {
  return readFile(path).then(replay, unlessGone);
}
