import { SelloError } from "../../src/error.ts";
import type { HashReader, NodeId } from "../../src/tlog/merkle.ts";
import type { BucketRecord } from "../../src/tlog/reference-index.ts";

// Any number of log processes may share one store. Each holds in memory only what it can read
// back from here, and nothing stored ever changes except the checkpoints.

/** How much of a digest a store keeps. Nobody can make an envelope that passes for someone else's at this length. */
export const DIGEST_BYTES = 16;

/** What a store is bound to when it is first used. */
export interface LogIdentity {
  origin: string;
  /** In hex. */
  publicKey: string;
  bits: number;
}

/** How a receipt is found again: by its bucket, and by its envelope's SHA-256. */
export interface ReceiptKey {
  reference: Uint8Array;
  bucket: number;
  digest: Uint8Array;
}

export interface NewLeaf {
  bytes: Uint8Array;
  /** The leaf's hash, then that of each perfect subtree that ends with it, lowest first. */
  hashes: Uint8Array[];
  /** Absent from an index leaf. */
  receipt?: ReceiptKey;
}

export interface Batch {
  /** The size of the tree that it extends. */
  start: number;
  leaves: NewLeaf[];
  /** Now and then: every bucket's chain after the batch, joined. */
  chains?: Uint8Array;
}

export interface StoredCheckpoint {
  size: number;
  note: string;
}

export interface KeptCheckpoint extends StoredCheckpoint {
  /** When its quorum came in, in whole minutes of Unix time. */
  minute: number;
}

/** Every write is atomic, and resolves only once it is on disk. */
export interface LogStore {
  /** Binds a new store to this identity. Returns the identity that the store is bound to. */
  claim(identity: LogIdentity): Promise<LogIdentity>;
  /** Changes whenever the store may have been replaced under a running process, as by a failover. */
  readEra(): Promise<string>;
  /** Runs one process's work at a time, where the store can, so that none keeps losing. Safety rests on `commit` alone. */
  inTurn<T>(work: () => Promise<T>): Promise<T>;
  /** The head. Reads that follow see at least this much, whichever process wrote it. */
  readSize(): Promise<number>;
  /** Compare-and-swap: writes nothing, and returns false, unless the head is still at `batch.start`. */
  commit(batch: Batch): Promise<boolean>;

  readLeaves(indexes: readonly number[]): Promise<Uint8Array[]>;
  readHashes: HashReader;
  /** Each envelope's leaf index, if it has one. */
  findReceipts(keys: readonly ReceiptKey[]): Promise<(number | undefined)[]>;
  /** The receipts from leaf `start` up to, but without, `end`. */
  readRecords(start: number, end: number): Promise<BucketRecord[]>;
  /** The first `limit` of those that are in one bucket. */
  readBucket(bucket: number, start: number, end: number, limit: number): Promise<BucketRecord[]>;
  /** The newest chains that were saved at a size above `after` and up to `atMost`. */
  readChains(after: number, atMost: number): Promise<{ size: number; chains: Uint8Array } | undefined>;

  /** Keeps the largest checkpoint that the log has signed. */
  saveSigned(checkpoint: StoredCheckpoint): Promise<void>;
  readSigned(): Promise<StoredCheckpoint | undefined>;
  /** Does what `planWitnessed` says. */
  saveWitnessed(checkpoint: KeptCheckpoint): Promise<void>;
  /** The newest witnessed checkpoint. Reads that follow see all of its tree. */
  readWitnessed(): Promise<StoredCheckpoint | undefined>;
  /** The smallest kept checkpoint that holds the leaf. */
  readKept(index: number): Promise<KeptCheckpoint | undefined>;
  close(): Promise<void>;
}

/** The leaf among whose `hashes` a node is, at the position of its level. */
export function lastLeafOf({ level, index }: NodeId): number {
  return (index + 1) * 2 ** level - 1;
}

/**
 * What saving a witnessed checkpoint changes, given the largest one kept so far.
 *
 * @returns Whether it becomes the newest, what to keep, and the size of a kept one to drop.
 */
export function planWitnessed(
  last: KeptCheckpoint | undefined,
  next: KeptCheckpoint,
): { isNewest: boolean; keep?: KeptCheckpoint; drop?: number } {
  if (!last || next.size > last.size) {
    return { isNewest: true, keep: next, drop: last?.minute === next.minute ? last.size : undefined };
  }
  // A kept checkpoint shows how early its leaves were seen. It may gain cosignatures, but never lose one.
  const gained = next.note.startsWith(last.note);
  return { isNewest: next.size === last.size, keep: gained ? { ...last, note: next.note } : undefined };
}

export function storeDamaged(problem: string): SelloError {
  return new SelloError("store-damaged", `the log's store is damaged: ${problem}; restore it from a backup`);
}
