import { SelloError } from "../error.ts";
import { formatTimestamp } from "../receipt/timestamp.ts";

/** How far honest clocks are taken to differ. */
export const MAX_CLOCK_SKEW_MS = 5 * 60_000;

/** Neither valid nor rejected: the entry is left out, and the run could not check everything. */
export const REVOCATION_UNCHECKED = "revocation-unchecked";

/** Whether a quorum that saw an entry at this time bears out a log that dates it before the revocation. */
export function isWitnessedInTime(witnessedAt: number, revokedAt: number): boolean {
  return witnessedAt < revokedAt + MAX_CLOCK_SKEW_MS;
}

export function revocationUnchecked(reason: string): SelloError {
  return new SelloError(
    REVOCATION_UNCHECKED,
    `its key is revoked, and no checkpoint shows when it was witnessed: ${reason}`,
  );
}

export function revocationBackdated(revokedAt: number): SelloError {
  return new SelloError(
    "revocation-backdated",
    `the log dates the receipt before its key's revocation at ${formatTimestamp(revokedAt)}, but no quorum saw it until over ${MAX_CLOCK_SKEW_MS / 60_000} minutes after that`,
  );
}
