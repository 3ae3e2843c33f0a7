import type { SigningKey } from "../src/crypto/signing-key.ts";
import { formatCheckpoint, verifyCheckpoint } from "../src/tlog/checkpoint.ts";
import {
  EMPTY_ROOT,
  proveConsistency,
  readRoot,
  type TreeHead,
  verifyConsistency,
} from "../src/tlog/merkle.ts";
import { signNote } from "../src/tlog/note.ts";
import { noteKey } from "../src/tlog/note-key.ts";
import { storeDamaged } from "./index-replay.ts";
import type { LogStore, StoredCheckpoint } from "./store/log-store.ts";

/** Signs the store's head, and resolves once that checkpoint is on disk. One call at a time. */
export type SignHead = () => Promise<StoredCheckpoint & { text: string }>;

/** The only place where the log's key signs. It signs what it reads back from disk, and nothing else. */
export async function openCheckpointSigner(key: SigningKey, store: LogStore): Promise<SignHead> {
  const stored = await store.readSigned();
  let last: TreeHead = stored
    ? verifyCheckpoint(stored.note, noteKey(key.kid, "log", key.publicKey))
    : { size: 0, root: EMPTY_ROOT };

  async function readHead(): Promise<TreeHead> {
    const size = await store.readSize();
    const head = { size, root: await readRoot(size, store.readHashes) };
    const proof = size < last.size ? [] : await proveConsistency(last.size, size, store.readHashes);
    if (verifyConsistency(last, head, proof)) return head;
    throw storeDamaged(`its ${size} leaves do not extend the ${last.size} that the log has signed`);
  }

  await readHead();
  return async () => {
    const head = await readHead();
    const text = formatCheckpoint({ origin: key.kid, ...head });
    const checkpoint = { size: head.size, note: signNote(text, key) };
    if (head.size > last.size) await store.saveSigned(checkpoint);
    last = head;
    return { ...checkpoint, text };
  };
}
