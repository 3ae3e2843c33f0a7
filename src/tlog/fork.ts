import { equalBytes, fromText, joinBytes, splitBytes, toText } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { type SignedCheckpoint, verifyCheckpoint } from "./checkpoint.ts";
import { HASH_BYTES, type HashReader, proveConsistency, readRoot, verifyConsistency } from "./merkle.ts";
import type { NoteKey } from "./note-key.ts";

export const FORK_FORMAT = "sello-fork/1";

/**
 * Two checkpoints that one log signed and that no history can join. It is JSON, and anyone with
 * the log's public key can check it: the larger tree provably begins with `prefixRoot`, and the
 * smaller checkpoint gives those same leaves another root.
 */
export interface Fork {
  format: typeof FORK_FORMAT;
  smaller: string;
  larger: string;
  /** Base64. */
  prefixRoot: string;
  /** Base64 of the joined hashes of the consistency proof from `prefixRoot` to the larger tree. */
  proof: string;
}

/**
 * Undefined if the larger checkpoint extends the smaller, and proof if it does not.
 * Throws if the hashes are not the larger tree's, which shows neither.
 */
export async function findFork(
  smaller: SignedCheckpoint,
  larger: SignedCheckpoint,
  read: HashReader,
): Promise<Fork | undefined> {
  const { size } = smaller;
  const [root, proof] =
    size === larger.size
      ? [larger.root, []]
      : await Promise.all([readRoot(size, read), proveConsistency(size, larger.size, read)]);
  if (!verifyConsistency({ size, root }, larger, proof)) {
    throw new SelloError(
      "tiles-inconsistent",
      `the tiles of ${larger.origin} are not those of its checkpoint ${larger.size}`,
    );
  }
  if (equalBytes(root, smaller.root)) return undefined;
  return {
    format: FORK_FORMAT,
    smaller: smaller.note,
    larger: larger.note,
    prefixRoot: toText(root, "base64"),
    proof: toText(joinBytes(proof), "base64"),
  };
}

/** Returns the two checkpoints if the evidence shows that this log signed two histories, and throws otherwise. */
export function verifyFork(
  fork: Fork,
  logKey: NoteKey,
): { smaller: SignedCheckpoint; larger: SignedCheckpoint } {
  const smaller = verifyCheckpoint(fork.smaller, logKey);
  const larger = verifyCheckpoint(fork.larger, logKey);
  const root = fromText(fork.prefixRoot, "base64");
  const joined = fromText(fork.proof, "base64");
  const proof = joined && splitBytes(joined, HASH_BYTES);
  if (
    !root ||
    !proof ||
    !verifyConsistency({ size: smaller.size, root }, larger, proof) ||
    equalBytes(root, smaller.root)
  ) {
    throw new SelloError(
      "fork-unproven",
      "the log signed both checkpoints, but the proof does not show that they conflict",
    );
  }
  return { smaller, larger };
}
