import { join } from "node:path";
import { open } from "lmdb";
import { toHex } from "../crypto/bytes.ts";
import { sha256Text } from "../crypto/primitives.ts";
import { replaceFile } from "../io/files.ts";
import { claimStoreFolder } from "../io/store-format.ts";
import { hashAction } from "../receipt/action-hash.ts";
import { verifyCheckpoint } from "../tlog/checkpoint.ts";
import { formatVkey } from "../tlog/note-key.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import type { OwnerMemory } from "./memory.ts";

/** An owner's memory on disk. Several runs may share it. It holds no token, key or plaintext. */
export async function openOwnerStore(folder: string): Promise<OwnerMemory> {
  await claimStoreFolder(folder, { kind: "owner", version: 1 });
  const root = open({ path: folder, noSubdir: false, overlappingSync: false });
  // Names and kids can be longer than a key may be, so the keys are their hashes.
  const keyOf = (name: string): string => toHex(sha256Text(name));
  const logKey = (log: TrustedLog): string => keyOf(formatVkey(log.key));
  const checkpoints = root.openDB<string, string>({ name: "checkpoints", encoding: "string" });
  const revocations = root.openDB<[kid: string, time: number], string>({
    name: "revocations",
    encoding: "json",
  });

  return {
    checkpoint(log) {
      root.resetReadTxn();
      const note = checkpoints.get(logKey(log));
      return note === undefined ? undefined : verifyCheckpoint(note, log.key);
    },
    async advance(log, previous, next) {
      root.transactionSync(() => {
        if (checkpoints.get(logKey(log)) === previous?.note) checkpoints.putSync(logKey(log), next.note);
      });
    },
    async revocations(seen) {
      return root.transactionSync(() => {
        const all = new Map(revocations.getRange().map(({ value }) => value));
        for (const [kid, time] of seen) {
          if (time >= (all.get(kid) ?? Infinity)) continue;
          all.set(kid, time);
          revocations.putSync(keyOf(kid), [kid, time]);
        }
        return all;
      });
    },
    async saveFork(fork) {
      const path = join(folder, "forks", `${toHex(hashAction(fork)).slice(0, 16)}.json`);
      await replaceFile(path, `${JSON.stringify(fork, null, 2)}\n`);
      return path;
    },
    close: () => root.close(),
  };
}
