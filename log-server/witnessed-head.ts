import { expected } from "../src/error.ts";
import type { TrustedLog } from "../src/tlog/policy.ts";
import { verifyWitnessedCheckpoint } from "../src/tlog/witnessed.ts";
import type { LogStore, StoredCheckpoint } from "./store/log-store.ts";

/** How long a lookup waits for auditors that lie outside the quorum. */
const AUDITOR_WAIT_MS = 1000;

export interface Witnessed extends StoredCheckpoint {
  /** Whether the policy's `auditors` cosigned too. */
  audited: boolean;
}

/** The newest checkpoint that has its quorum and is on disk, and the means to wait for the next. */
export interface WitnessedHead {
  /** As this process last knew it. */
  known(): Witnessed | undefined;
  /** As the store has it, whichever process had it witnessed. */
  read(): Promise<Witnessed | undefined>;
  publish(checkpoint: Witnessed): void;
  /** Has each `until` test its condition again. */
  wake(): void;
  /** A checkpoint no smaller than this one: one that the auditors cosigned, if they are keeping up. */
  preferAudited(checkpoint: Witnessed): Promise<Witnessed>;
  /** Resolves when the condition holds after a `publish` or a `wake`, when the time is up, or on `signal`. */
  until(condition: () => boolean, waitMs: number, signal?: AbortSignal): Promise<void>;
}

export function createWitnessedHead(log: TrustedLog, store: LogStore, stopped: AbortSignal): WitnessedHead {
  let newest: Witnessed | undefined;
  let audited: Witnessed | undefined;
  let areAuditorsLate = false;
  let lastRead: string | undefined;
  const waiters = new Set<() => void>();
  const wake = (): void => {
    for (const check of waiters) check();
  };
  stopped.addEventListener("abort", wake);

  function publish(checkpoint: Witnessed): void {
    if (checkpoint.size >= (newest?.size ?? 0)) newest = checkpoint;
    if (checkpoint.audited && checkpoint.size >= (audited?.size ?? 0)) {
      audited = checkpoint;
      areAuditorsLate = false;
    }
    wake();
  }

  async function until(condition: () => boolean, waitMs: number, signal?: AbortSignal): Promise<void> {
    const isOver = (): boolean => condition() || stopped.aborted || signal?.aborted === true;
    if (isOver()) return;
    await new Promise<void>((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        waiters.delete(check);
        signal?.removeEventListener("abort", finish);
        resolve();
      };
      const check = (): void => {
        if (isOver()) finish();
      };
      const timer = setTimeout(finish, waitMs);
      waiters.add(check);
      signal?.addEventListener("abort", finish);
    });
  }

  return {
    known: () => newest,
    publish,
    wake,
    until,
    async read() {
      const note = (await store.readWitnessed())?.note;
      if (note === undefined || note === lastRead || note === newest?.note) return newest;
      lastRead = note;
      try {
        publish(verifyWitnessedCheckpoint(note, log));
      } catch (thrown) {
        // It was witnessed under an earlier policy. Under this one it is not, until it is cosigned again.
        expected(thrown);
      }
      return newest;
    },
    async preferAudited(checkpoint) {
      if (!log.auditors || checkpoint.audited || areAuditorsLate) return checkpoint;
      await until(() => (audited?.size ?? 0) >= checkpoint.size, AUDITOR_WAIT_MS);
      if (audited && audited.size >= checkpoint.size) return audited;
      areAuditorsLate = true;
      return checkpoint;
    },
  };
}
