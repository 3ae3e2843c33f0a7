import { setTimeout as sleep } from "node:timers/promises";
import { SelloError } from "../src/error.ts";
import { isLineOf, parseNote } from "../src/tlog/note.ts";
import type { NoteKey } from "../src/tlog/note-key.ts";
import { isQuorumMet, type Quorum, type Witness } from "../src/tlog/quorum.ts";
import type { AddCheckpoint } from "../src/tlog/witness-protocol.ts";
import type { CheckpointSigner, SignedHead } from "./checkpoint-signer.ts";
import type { ClockGuard } from "./clock-guard.ts";
import { createStanding, type Standing } from "./standing.ts";
import type { LogStore } from "./store/log-store.ts";
import { linkWitness, type Offer } from "./witness-link.ts";
import type { WitnessedHead } from "./witnessed-head.ts";

const MINUTE_MS = 60_000;
const RETRY_MS = 1000;
/** Signing takes less, unless another process holds it up. */
const SIGNING_WAIT_MS = 50;

interface CosigningOptions {
  signer: CheckpointSigner;
  logKey: NoteKey;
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
  standing: Standing;
  /** Has a tree of at least this size witnessed, as soon as the round under way has its quorum. */
  cover(size: number): void;
  /** Begins a round now, even if the log has not grown. */
  renew(): void;
  /** Resolves when the checkpoint that is being signed, if any, is on disk, has failed or is overdue. */
  signed(): Promise<unknown>;
  /** After `stopped`: resolves when nothing more is being written. */
  settled(): Promise<unknown>;
}

/**
 * Has the log's head witnessed, in rounds: sign, offer to every witness, and publish at the quorum.
 * A round begins at once, a minute after the last, and whenever an append waits for one.
 * Until the standing is good a round only asks: it offers a checkpoint that was signed before.
 */
export function startCosigning(options: CosigningOptions): Cosigning {
  const { signer, logKey, store, head, guard, witnesses, quorum, auditors, now, stopped, onProblem } =
    options;
  const standing = createStanding(quorum, witnesses.size, renew);
  const links = [...witnesses].map(([witness, addCheckpoint]) =>
    linkWitness({ witness, addCheckpoint, logKey, store, standing, stopped, onProblem }),
  );
  const writes = new Set<Promise<void>>();
  let round: { size: number; hasQuorum: boolean; isAsking: boolean } | undefined;
  let wanted = 0;
  let isOpening = false;
  let signing: Promise<SignedHead> | undefined;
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
    if (isOpening || !(mustRenew || (round?.hasQuorum && !round.isAsking && round.size < wanted))) return;
    [isOpening, mustRenew] = [true, false];
    inBackground(async () => {
      const offer = await openRound().finally(() => {
        isOpening = false;
      });
      renewIn(MINUTE_MS);
      for (const link of links) link(offer);
      advance();
    });
  }

  async function openRound(): Promise<Offer> {
    const era = await store.readEra();
    standing.enter(era);
    const isAsking = !standing.isGood();
    try {
      signing = isAsking ? signer.signAgain() : signer.signHead();
      const signed = await signing;
      standing.setDamage(undefined);
      // Damage has been mended, or the quorum's word came meanwhile.
      if (isAsking && standing.isGood()) mustRenew = true;
      return offerOf(signed, era, isAsking);
    } catch (thrown) {
      if (thrown instanceof SelloError && thrown.code === "store-damaged") standing.setDamage(thrown);
      throw thrown;
    }
  }

  function offerOf(signed: SignedHead, era: string, isAsking: boolean): Offer {
    const { size } = signed;
    const state = { size, hasQuorum: false, isAsking };
    round = state;
    const fresh = new Map<Witness, string>();
    const earlier = earlierLines(size);
    return {
      ...signed,
      overtaken(witness) {
        standing.agreed(witness, era);
        if (round !== state || state.hasQuorum || isAsking) return;
        renew();
        // The process that got ahead may have a quorum for the appends that wait here.
        inBackground(async () => void (await head.read()));
      },
      cosigned(witness, { line, time }) {
        guard.heard(witness, time);
        standing.agreed(witness, era);
        head.wake();
        if (size === 0) return;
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
    standing,
    renew,
    cover(size) {
      wanted = Math.max(wanted, size);
      advance();
    },
    signed: () =>
      Promise.race([Promise.allSettled([signing]), sleep(SIGNING_WAIT_MS, undefined, { ref: false })]),
    settled: () => Promise.all(writes),
  };
}
