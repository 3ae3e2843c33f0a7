import { join } from "node:path";
import { joinBytes, readU64, toHex, u64 } from "../crypto/bytes.ts";
import { sha256Text } from "../crypto/primitives.ts";
import { messageOf, SelloError } from "../error.ts";
import { replaceFile } from "../io/files.ts";
import { openLmdb } from "../io/lmdb.ts";
import { hashAction } from "../receipt/action-hash.ts";
import { verifyCheckpoint } from "../tlog/checkpoint.ts";
import { formatVkey } from "../tlog/note-key.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import type { OwnerMemory, Shelf } from "./memory.ts";

/** Past this much of what is not the owner's, a shelf takes no more, and later runs fetch the rest again. */
const MAX_JUNK_BYTES = 1024 * 1024;

type ShelfKey = [log: string, name: string];

interface StoredShelf extends Shelf {
  /** Within a transaction. */
  write(): void;
}

/** An owner's memory on disk. Several runs may share it. It holds no token, private key or plaintext. */
export async function openOwnerStore(folder: string): Promise<OwnerMemory> {
  const root = await openLmdb(folder, { kind: "owner", version: 1 });
  // Names and kids can be longer than a key may be, so the keys are their hashes.
  const keyOf = (name: string): string => toHex(sha256Text(name));
  const logKey = (log: TrustedLog): string => keyOf(formatVkey(log.key));
  const checkpoints = root.openDB<string, string>({ name: "checkpoints", encoding: "string" });
  const vouching = root.openDB<string, [log: string, size: number]>({ name: "vouching", encoding: "string" });
  const revocations = root.openDB<[kid: string, time: number], string>({
    name: "revocations",
    encoding: "json",
  });
  /** `u64 revision ‖ u64 batches ‖ u64 bytes of junk ‖ state`. */
  const shelves = root.openDB<Uint8Array, ShelfKey>({ name: "shelves", encoding: "binary" });
  /** A batch never changes once it is written, so a reader needs no snapshot. */
  const batches = root.openDB<Uint8Array, [...ShelfKey, number: number]>({
    name: "batches",
    encoding: "binary",
  });

  function transact<T>(action: () => T): T {
    try {
      return root.transactionSync(action);
    } catch (cause) {
      const message = `${folder} could not be written (${messageOf(cause)}); check its disk for room and faults`;
      throw new SelloError("store-unavailable", message, { cause });
    }
  }

  function openShelf(key: ShelfKey): StoredShelf {
    const record = shelves.getBinary(key);
    let [revision = 0, count = 0, savedJunk = 0] = record ? [0, 8, 16].map((at) => readU64(record, at)) : [];
    const stored = count;
    let junk = savedJunk;
    let held: Uint8Array[] = [];
    let staged: Uint8Array | undefined;
    /** Once it has missed a step, no later one may be written, or the shelf would have a hole. */
    let isOpen = true;
    return {
      state: record?.subarray(24),
      *batches() {
        for (let i = 0; i < stored; i++) yield batches.getBinary([...key, i]) as Uint8Array;
      },
      hold(batch, junkLeaves) {
        for (const { leaf } of junkLeaves) junk += leaf.length;
        isOpen &&= junk <= MAX_JUNK_BYTES;
        if (isOpen) held.push(batch);
        else held = [];
      },
      drop() {
        [held, junk] = [[], savedJunk];
      },
      stage(state) {
        staged = state;
        return isOpen;
      },
      seal() {
        [isOpen, held] = [false, []];
      },
      write() {
        const current = shelves.getBinary(key);
        // Another run that got here first has saved the same leaves, or more.
        isOpen &&= (current ? readU64(current, 0) : 0) === revision;
        if (isOpen && staged) {
          for (const batch of held) batches.putSync([...key, count++], batch);
          shelves.putSync(key, joinBytes([u64(++revision), u64(count), u64(junk), staged]));
        }
        [held, staged, savedJunk] = [[], undefined, junk];
      },
    };
  }

  return {
    checkpoint(log) {
      root.resetReadTxn();
      const note = checkpoints.get(logKey(log));
      return note === undefined ? undefined : verifyCheckpoint(note, log.key);
    },
    advance: (log, previous, next) =>
      transact(() => {
        if (checkpoints.get(logKey(log)) !== previous?.note) return false;
        checkpoints.putSync(logKey(log), next.note);
        return true;
      }),
    shelf: (log, name) => openShelf([logKey(log), name]),
    vouching(log, index) {
      const [first] = vouching.getRange({
        start: [logKey(log), index + 1],
        end: [logKey(log), Infinity],
        limit: 1,
      });
      return first?.value;
    },
    save(log, changed, notes) {
      try {
        transact(() => {
          for (const shelf of changed) (shelf as StoredShelf).write();
          for (const { size, note } of notes) vouching.putSync([logKey(log), size], note);
        });
      } catch (thrown) {
        for (const shelf of changed) shelf.seal();
        throw thrown;
      }
    },
    revocations: (seen) =>
      transact(() => {
        const all = new Map(revocations.getRange().map(({ value }) => value));
        for (const [kid, time] of seen) {
          if (time >= (all.get(kid) ?? Infinity)) continue;
          all.set(kid, time);
          revocations.putSync(keyOf(kid), [kid, time]);
        }
        return all;
      }),
    async saveFork(fork) {
      const path = join(folder, "forks", `${toHex(hashAction(fork)).slice(0, 16)}.json`);
      await replaceFile(path, `${JSON.stringify(fork, null, 2)}\n`);
      return path;
    },
    close: () => root.close(),
  };
}
