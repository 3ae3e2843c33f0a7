import { equalBytes } from "../src/crypto/bytes.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import { expected } from "../src/error.ts";
import { formatCheckpoint, verifyCheckpoint } from "../src/tlog/checkpoint.ts";
import { appendLeafHash, frontierRoot, readFrontier } from "../src/tlog/frontier.ts";
import { EMPTY_ROOT, hashLeaf, type NodeId, type TreeHead } from "../src/tlog/merkle.ts";
import { signNote } from "../src/tlog/note.ts";
import { noteKey } from "../src/tlog/note-key.ts";
import { type LogStore, type StoredCheckpoint, storeDamaged } from "./store/log-store.ts";
import { holdsTree } from "./stored-tree.ts";

const LEAVES_A_READ = 2048;

export interface SignedHead extends StoredCheckpoint {
  text: string;
}

/** The only place where the log's key signs. One call at a time. */
export interface CheckpointSigner {
  /** Says nothing new: the last checkpoint that the store records or, with none, the empty tree's. */
  signAgain(): Promise<SignedHead>;
  /** Signs the store's head as it reads back, and resolves once that checkpoint is on disk. */
  signHead(): Promise<SignedHead>;
}

export async function openCheckpointSigner(key: SigningKey, store: LogStore): Promise<CheckpointSigner> {
  const verifier = noteKey(key.kid, "log", key.publicKey);
  let last: TreeHead & { note?: string } = { size: 0, root: EMPTY_ROOT };

  function openStored({ size, note }: StoredCheckpoint): TreeHead {
    try {
      const checkpoint = verifyCheckpoint(note, verifier);
      if (checkpoint.size === size) return checkpoint;
    } catch (thrown) {
      expected(thrown);
    }
    throw storeDamaged("its last checkpoint does not bear the log's signature");
  }

  /** Another process may have signed more, and has then checked those leaves. */
  async function catchUp(): Promise<void> {
    const stored = await store.readSigned();
    if (!stored || stored.note === last.note) return;
    const theirs = openStored(stored);
    if (theirs.size < last.size) return;
    if (!(await holdsTree(store, last, theirs))) throw notExtending(await store.readSize(), theirs.size);
    last = theirs;
  }

  /** Hashes each leaf that is not yet signed onto the signed tree, so the work does not grow with the log. */
  async function checkHead(): Promise<TreeHead> {
    await catchUp();
    const size = await store.readSize();
    if (size < last.size) throw notExtending(size);
    const frontier = await readFrontier(last.size, store.readHashes);
    if (!equalBytes(frontierRoot(frontier), last.root)) throw notExtending(size);
    while (frontier.size < size) {
      const count = Math.min(LEAVES_A_READ, size - frontier.size);
      const nodes: (NodeId & { hash: Uint8Array })[] = [];
      for (const leaf of await store.readLeaves(Array.from({ length: count }, (_, i) => frontier.size + i))) {
        appendLeafHash(frontier, hashLeaf(leaf), (level, index, hash) => nodes.push({ level, index, hash }));
      }
      const stored = await store.readHashes(nodes);
      const bad = nodes.find(({ hash }, i) => !equalBytes(hash, stored[i] as Uint8Array));
      if (bad) throw storeDamaged(`leaf ${bad.index * 2 ** bad.level} does not match the hashes over it`);
    }
    return { size, root: frontierRoot(frontier) };
  }

  function notExtending(size: number, signed = last.size): Error {
    return storeDamaged(`its ${size} leaves do not extend the ${signed} that the log has signed`);
  }

  function sign({ size, root }: TreeHead): SignedHead {
    const text = formatCheckpoint({ origin: key.kid, size, root });
    return { size, text, note: signNote(text, key) };
  }

  await checkHead();
  return {
    async signAgain() {
      await checkHead();
      return sign(last);
    },
    async signHead() {
      const head = await checkHead();
      const signed = sign(head);
      if (head.size > last.size) await store.saveSigned({ size: head.size, note: signed.note });
      last = { ...head, note: signed.note };
      return signed;
    },
  };
}
