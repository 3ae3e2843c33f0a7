import { isLineOf, parseNote } from "../src/tlog/note.ts";
import { isQuorumMet, type Quorum, type Witness } from "../src/tlog/quorum.ts";
import type { AddCheckpoint } from "../src/tlog/witness-protocol.ts";
import type { SignHead } from "./checkpoint-signer.ts";
import type { ClockGuard } from "./clock-guard.ts";
import type { LogStore } from "./store/log-store.ts";
import { linkWitness, type Offer } from "./witness-link.ts";
import type { WitnessedHead } from "./witnessed-head.ts";

const MINUTE_MS = 60_000;
const RETRY_MS = 1000;

export interface CosigningOptions {
  signHead: SignHead;
  store: LogStore;
  head: WitnessedHead;
  guard: ClockGuard;
  witnesses: ReadonlyMap<Witness, AddCheckpoint>;
  quorum: Quorum;
  auditors: Quorum | undefined;
  now(): number;
  stopped: AbortSignal;
  onProblem(problem: unknown): void;
}

export interface Cosigning {
  /** Has a tree of at least this size witnessed, as soon as the round under way has its quorum. */
  cover(size: number): void;
  /** Begins a round now, even if the log has not grown. */
  renew(): void;
  /** After `stopped`: resolves when nothing more is being written. */
  settled(): Promise<unknown>;
}

/**
 * Has the log's head witnessed, in rounds: sign, offer to every witness, and publish at the quorum.
 * A round begins at once, a minute after the last, and whenever an append waits for one.
 */
export function startCosigning(options: CosigningOptions): Cosigning {
  const { signHead, store, head, guard, witnesses, quorum, auditors, now, stopped, onProblem } = options;
  const links = [...witnesses].map(([witness, addCheckpoint]) =>
    linkWitness({ witness, addCheckpoint, store, stopped, onProblem }),
  );
  const writes = new Set<Promise<void>>();
  let round: { size: number; hasQuorum: boolean } | undefined;
  let wanted = 0;
  let isOpening = false;
  let mustRenew = false;
  let timer: NodeJS.Timeout | undefined;
  stopped.addEventListener("abort", () => clearTimeout(timer));

  function renewIn(delayMs: number): void {
    clearTimeout(timer);
    if (!stopped.aborted) timer = setTimeout(renew, delayMs).unref();
  }

  function inBackground(work: () => Promise<void>): void {
    if (stopped.aborted) return;
    const write = work()
      .catch((thrown) => {
        onProblem(thrown);
        renewIn(RETRY_MS);
      })
      .finally(() => writes.delete(write));
    writes.add(write);
  }

  function renew(): void {
    mustRenew = true;
    advance();
  }

  function advance(): void {
    if (isOpening || !(mustRenew || (round?.hasQuorum && round.size < wanted))) return;
    [isOpening, mustRenew] = [true, false];
    inBackground(async () => {
      const signed = await signHead().finally(() => {
        isOpening = false;
      });
      const offer = openRound(signed);
      renewIn(MINUTE_MS);
      for (const link of links) link(offer);
      advance();
    });
  }

  function openRound(signed: Awaited<ReturnType<SignHead>>): Offer {
    const { size } = signed;
    const state = { size, hasQuorum: false };
    round = state;
    const fresh = new Map<Witness, string>();
    const earlier = earlierLines(size);
    return {
      ...signed,
      overtaken() {
        if (round === state && !state.hasQuorum) renew();
      },
      cosigned(witness, { line, time }) {
        guard.heard(witness, time);
        fresh.set(witness, line);
        if (!isQuorumMet(quorum, (member) => fresh.has(member))) return;
        state.hasQuorum = true;
        advance();
        // A later round over the same tree has newer cosignatures, which these must not replace.
        if (round !== state && round?.size === size && round.hasQuorum) return;
        const lines = new Map([...earlier, ...fresh]);
        const note = signed.note + [...lines.values()].join("");
        const audited = auditors !== undefined && isQuorumMet(auditors, (member) => lines.has(member));
        inBackground(async () => {
          // If the process dies first, nobody has seen this, and the next start has it cosigned again.
          if (size >= (head.known()?.size ?? 0)) {
            await store.saveWitnessed({ size, note, minute: Math.floor(now() / MINUTE_MS) });
          }
          head.publish({ size, note, audited });
        });
      },
    };
  }

  /** When a tree is cosigned again, a witness's last line stands until its next one comes. */
  function earlierLines(size: number): [Witness, string][] {
    const known = head.known();
    if (known?.size !== size) return [];
    const { signatures } = parseNote(known.note);
    return [...witnesses.keys()].flatMap((witness) => {
      const signature = signatures.find((candidate) => isLineOf(candidate, witness.key));
      return signature ? [[witness, signature.line]] : [];
    });
  }

  renew();
  return {
    renew,
    cover(size) {
      wanted = Math.max(wanted, size);
      advance();
    },
    settled: () => Promise.all(writes),
  };
}
