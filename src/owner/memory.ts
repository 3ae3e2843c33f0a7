import type { SignedCheckpoint } from "../tlog/checkpoint.ts";
import type { Fork } from "../tlog/fork.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import type { PlacedLeaf } from "./batch.ts";

/** The sealed receipts that one lookup, or the scan, found in one log, and how far it got. */
export interface Shelf {
  /** As it was when the shelf was opened, and so are the batches. */
  readonly state: Uint8Array | undefined;
  batches(): Iterable<Uint8Array>;
  /** Keeps a batch ready for the next save. `junk` is those of its leaves that are no valid receipt of the owner's. */
  hold(batch: Uint8Array, junk: readonly PlacedLeaf[]): void;
  /** Lets go of what is held. */
  drop(): void;
  /** Lets go of what is held, and takes no more. */
  seal(): void;
  /** Sets the state that the next save writes with the held batches. False if the shelf takes no more. */
  stage(state: Uint8Array): boolean;
}

/** What an owner keeps from one run to the next, so that neither a log nor a registry can take back its word. */
export interface OwnerMemory {
  /** The largest checkpoint seen of the log. */
  checkpoint(log: TrustedLog): SignedCheckpoint | undefined;
  /** Moves it on, unless another run has moved it since `previous` was read. */
  advance(log: TrustedLog, previous: SignedCheckpoint | undefined, next: SignedCheckpoint): boolean;
  /** Undefined in a memory that keeps no receipts. */
  shelf(log: TrustedLog, name: string): Shelf | undefined;
  /** The smallest saved checkpoint that holds the leaf. */
  vouching(log: TrustedLog, index: number): string | undefined;
  /** Writes all of this or none. The remembered checkpoint must cover it. */
  save(log: TrustedLog, shelves: readonly Shelf[], vouching: readonly SignedCheckpoint[]): void;
  /** Keeps these revocations, and returns all ever seen, each with its earliest time. */
  revocations(seen: ReadonlyMap<string, number>): ReadonlyMap<string, number>;
  /** Returns where the evidence is kept, if it is. */
  saveFork(fork: Fork): Promise<string | undefined>;
  close(): Promise<void>;
}

/** A memory that ends with the process. */
export function transientMemory(): OwnerMemory {
  const checkpoints = new Map<string, SignedCheckpoint>();
  const revoked = new Map<string, number>();
  return {
    checkpoint: (log) => checkpoints.get(log.url),
    advance(log, previous, next) {
      if (checkpoints.get(log.url) !== previous) return false;
      checkpoints.set(log.url, next);
      return true;
    },
    shelf: () => undefined,
    vouching: () => undefined,
    save() {},
    revocations(seen) {
      for (const [kid, time] of seen) revoked.set(kid, Math.min(time, revoked.get(kid) ?? time));
      return new Map(revoked);
    },
    saveFork: async () => undefined,
    close: async () => {},
  };
}
