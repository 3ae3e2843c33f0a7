import { bestQuorumScore, type Quorum, type Witness } from "../src/tlog/quorum.ts";

const MAX_LEAD_MS = 60_000;

/** A leaf's time never decreases, so one leap forward of the log's clock would stay in the log for ever. */
export interface ClockGuard {
  heard(witness: Witness, time: number): void;
  hasHeardQuorum(): boolean;
  /** Whether the time is over a minute past what the witnesses last said, plus the time gone by since. */
  isAhead(time: number): boolean;
}

/** @param openedAt Stands in for the witnesses' word until one of them has spoken. */
export function createClockGuard(quorum: Quorum, openedAt: number): ClockGuard {
  // Each clock is held as its distance from the monotonic one, which never leaps.
  let trusted = openedAt - performance.now();
  const offsets = new Map<Witness, number>();
  let hasHeardQuorum = false;
  return {
    heard(witness, time) {
      offsets.set(witness, time - performance.now());
      const agreed = bestQuorumScore(quorum, (member) => offsets.get(member));
      hasHeardQuorum = agreed !== undefined;
      trusted = agreed ?? Math.max(...offsets.values());
    },
    hasHeardQuorum: () => hasHeardQuorum,
    isAhead: (time) => time > performance.now() + trusted + MAX_LEAD_MS,
  };
}
