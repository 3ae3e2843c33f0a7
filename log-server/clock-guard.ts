import { bestQuorumScore, type Quorum, type Witness } from "../src/tlog/quorum.ts";

const MAX_SKEW_MS = 60_000;

/**
 * A leaf's time never decreases, so one leap forward of the log's clock would stay in the log for ever.
 * A step back would date a receipt too early, perhaps before its key was revoked.
 */
export interface ClockGuard {
  heard(witness: Witness, time: number): void;
  /** Compares a time with what a quorum last said, plus the time gone by since. */
  judge(time: number): "right" | "ahead" | "behind" | "unknown";
}

export function createClockGuard(quorum: Quorum): ClockGuard {
  // Each clock is held as its distance from the monotonic one, which never leaps.
  const offsets = new Map<Witness, number>();
  return {
    heard(witness, time) {
      offsets.set(witness, time - performance.now());
    },
    judge(time) {
      const offset = time - performance.now();
      // Each way has a quorum of its own, so a witness with a wrong clock is outvoted.
      const lead = (sign: number): number | undefined =>
        bestQuorumScore(quorum, (witness) => {
          const theirs = offsets.get(witness);
          return theirs === undefined ? undefined : sign * (theirs - offset);
        });
      const [forward, back] = [lead(1), lead(-1)];
      if (forward === undefined || back === undefined) return "unknown";
      if (forward < -MAX_SKEW_MS) return "ahead";
      return back < -MAX_SKEW_MS ? "behind" : "right";
    },
  };
}
