import type { SignedCheckpoint } from "../tlog/checkpoint.ts";
import type { Fork } from "../tlog/fork.ts";
import type { TrustedLog } from "../tlog/policy.ts";

/** What an owner keeps from one run to the next, so that neither a log nor a registry can take back its word. */
export interface OwnerMemory {
  /** The largest checkpoint seen of the log. */
  checkpoint(log: TrustedLog): SignedCheckpoint | undefined;
  /** Moves it on, unless another run has moved it since `previous` was read. */
  advance(log: TrustedLog, previous: SignedCheckpoint | undefined, next: SignedCheckpoint): Promise<void>;
  /** Keeps these revocations, and returns all ever seen, each with its earliest time. */
  revocations(seen: ReadonlyMap<string, number>): Promise<ReadonlyMap<string, number>>;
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
    async advance(log, previous, next) {
      if (checkpoints.get(log.url) === previous) checkpoints.set(log.url, next);
    },
    async revocations(seen) {
      for (const [kid, time] of seen) revoked.set(kid, Math.min(time, revoked.get(kid) ?? time));
      return revoked;
    },
    saveFork: async () => undefined,
    close: async () => {},
  };
}
