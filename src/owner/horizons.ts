import { expected } from "../error.ts";
import type { WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { isWitnessedInTime, revocationBackdated, revocationUnchecked } from "./check-revocation.ts";
import type { OwnerMemory } from "./memory.ts";
import {
  keptCheckpoint,
  type ProvenUnder,
  requireOneHistory,
  savedCheckpoint,
  type WitnessCheck,
} from "./revocation.ts";
import type { LogSource, Visit } from "./visit.ts";

/** How far into the log a quorum had seen, soon enough after one revocation. */
interface Horizon {
  size: number;
  /** Whether the next leaf is known to have been seen too late. */
  isFinal: boolean;
}

/**
 * Checks receipts under revoked keys without naming any. Asking for the checkpoint that covers a leaf
 * would tell the log whose it is, so this bisects the log for each revocation's last timely checkpoint.
 */
export class Horizons {
  readonly #horizons = new Map<number, Horizon>();
  /** The checkpoints that the remembered one is known to cover. */
  readonly #settled = new WeakSet<ProvenUnder>();
  readonly #source: LogSource;
  readonly #memory: OwnerMemory;

  constructor(source: LogSource, memory: OwnerMemory) {
    this.#source = source;
    this.#memory = memory;
  }

  /**
   * Makes all of its requests now. The check that it returns makes none.
   *
   * @param times The revocations to prepare for. The choice must not depend on which receipts are the owner's.
   * @param isOneHistory Whether the visit's checkpoints have been settled.
   */
  async survey(times: Iterable<number>, visit: Visit, isOneHistory: boolean): Promise<WitnessCheck> {
    const { remembered } = visit.history;
    if (remembered) this.#settled.add(remembered);
    if (isOneHistory) for (const checkpoint of visit.served) this.#settled.add(checkpoint);
    const failures = new Map<number, string>();
    const asked = new Map<number, Promise<WitnessedCheckpoint>>();
    for (const time of [...new Set(times)].sort((a, b) => a - b))
      await this.#bisect(time, visit, asked).catch((thrown) => {
        const failure = expected(thrown);
        if (failure.code === "unreachable" && !visit.isDown) visit.fail(failure);
        failures.set(time, failure.message);
      });

    return async (index, revokedAt, under) => {
      if ("witnessedAt" in under && isWitnessedInTime(under.witnessedAt, revokedAt)) return;
      if (!this.#settled.has(under)) throw revocationUnchecked("the log is not shown to have one history");
      const horizon = this.#horizons.get(revokedAt);
      if (horizon && index < horizon.size) return;
      const saved = savedCheckpoint(this.#source.log, this.#memory, index);
      if (saved && isWitnessedInTime(saved.witnessedAt, revokedAt)) return;
      if (horizon?.isFinal) throw revocationBackdated(revokedAt);
      throw revocationUnchecked(failures.get(revokedAt) ?? "the log has not shown one");
    };
  }

  async #bisect(time: number, visit: Visit, asked: Map<number, Promise<WitnessedCheckpoint>>): Promise<void> {
    const known = this.#horizons.get(time) ?? { size: 0, isFinal: false };
    const head = known.isFinal ? undefined : this.#memory.checkpoint(this.#source.log);
    if (!head) return;
    let timely: WitnessedCheckpoint | undefined;
    let isFinal = false;
    for (let [low, high] = [known.size, head.size]; low < high; ) {
      const middle = Math.floor((low + high) / 2);
      const asking = asked.get(middle) ?? keptCheckpoint(this.#source, visit, middle);
      asked.set(middle, asking);
      const kept = await asking;
      if (isWitnessedInTime(kept.witnessedAt, time)) [timely, low] = [kept, kept.size];
      else [isFinal, high] = [true, middle];
    }
    if (timely) {
      await requireOneHistory(visit, timely, head);
      if (timely.size <= head.size) visit.vouching.add(timely);
    }
    // What lies past the remembered checkpoint may yet turn out to be of another history.
    const size = Math.min(timely?.size ?? known.size, head.size);
    this.#horizons.set(time, { size, isFinal: isFinal && size < head.size });
  }
}
