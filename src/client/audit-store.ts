import { join } from "node:path";
import { equalBytes, joinBytes, readU64, toHex, u64, utf8 } from "../crypto/bytes.ts";
import { sha256 } from "../crypto/primitives.ts";
import { expected, SelloError } from "../error.ts";
import { readBytes, replaceFile } from "../io/files.ts";
import { claimStoreFolder } from "../io/store-format.ts";
import { type SignedCheckpoint, verifyCheckpoint } from "../tlog/checkpoint.ts";
import type { Fork } from "../tlog/fork.ts";
import { formatVkey, type NoteKey } from "../tlog/note-key.ts";
import { Replay } from "../tlog/replay.ts";

/** An index of 20 bits is 32 MiB. */
const MAX_STATE_BYTES = 33 * 1024 * 1024;

export interface AuditState {
  /** The largest checkpoint seen. */
  checkpoint: SignedCheckpoint;
  /** Some or all of its leaves. */
  replay: Replay;
}

/** How far one log has been audited. */
export interface AuditStore {
  load(): Promise<AuditState | undefined>;
  save(state: AuditState): Promise<void>;
  /** Returns the path of the evidence. */
  saveFork(fork: Fork): Promise<string>;
}

/**
 * A file for each log, replaced whole: `u64 length ‖ signed checkpoint ‖ H(place) ‖ the replay's snapshot`.
 *
 * @param place Where the log is read. Leaves that were read elsewhere say nothing of the files here.
 */
export async function openAuditStore(folder: string, key: NoteKey, place: string): Promise<AuditStore> {
  await claimStoreFolder(folder, { kind: "audit", version: 1 });
  const path = join(folder, toHex(sha256(utf8(formatVkey(key)))));
  const placeHash = sha256(utf8(place));
  return {
    async load() {
      const bytes = await readBytes(path, { what: "audit state", maxBytes: MAX_STATE_BYTES }).catch(
        (thrown) => {
          if (expected(thrown).code !== "file-missing") throw thrown;
        },
      );
      if (!bytes) return undefined;
      const end = 8 + readU64(bytes, 0);
      try {
        const checkpoint = verifyCheckpoint(new TextDecoder().decode(bytes.subarray(8, end)), key);
        // The leaves can be read again. The checkpoint cannot, and a fork would hide behind its loss.
        const isSamePlace = equalBytes(bytes.subarray(end, end + placeHash.length), placeHash);
        const replay = isSamePlace ? Replay.restore(bytes.subarray(end + placeHash.length)) : undefined;
        return { checkpoint, replay: replay ?? new Replay() };
      } catch (thrown) {
        throw new SelloError(
          "audit-state-damaged",
          `${path} is damaged; delete it to audit from the first leaf`,
          {
            cause: expected(thrown),
          },
        );
      }
    },
    save({ checkpoint, replay }) {
      const note = utf8(checkpoint.note);
      return replaceFile(path, joinBytes([u64(note.length), note, placeHash, replay.snapshot()]));
    },
    async saveFork(fork) {
      await replaceFile(`${path}.fork.json`, `${JSON.stringify(fork, null, 2)}\n`);
      return `${path}.fork.json`;
    },
  };
}
