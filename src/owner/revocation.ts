import type { LogApi } from "../client/log-api.ts";
import { expected, SelloError } from "../error.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { verifyWitnessedCheckpoint, type WitnessedCheckpoint } from "../tlog/witnessed.ts";
import type { WitnessedInTime } from "./check-receipt.ts";
import { isWitnessedInTime, revocationBackdated, revocationUnchecked } from "./check-revocation.ts";
import type { History } from "./history.ts";
import type { Finding } from "./report.ts";

interface Sources {
  log: TrustedLog;
  api: LogApi;
  history: History;
  onFinding(finding: Finding): void;
}

/**
 * A stolen key can backdate a receipt and a colluding log can backdate its leaf, so the witnesses'
 * clocks must agree with the log's: a quorum must have cosigned the leaf soon after the revocation.
 *
 * @param current The checkpoint under which the entries were proven.
 */
export function witnessedInTime(
  current: WitnessedCheckpoint,
  { log, api, history, onFinding }: Sources,
): WitnessedInTime {
  // Entries come in log order, so one kept checkpoint serves a run of them.
  let kept: WitnessedCheckpoint | undefined;
  let failure: SelloError | undefined;

  async function covering(index: number): Promise<WitnessedCheckpoint> {
    const note = await api.checkpointCovering(index);
    const checkpoint = note === undefined ? undefined : verifyWitnessedCheckpoint(note, log);
    if (!checkpoint || checkpoint.size <= index)
      throw new SelloError("checkpoint-missing", "the log kept none that holds it");
    const conflict = await history.compare(checkpoint, current);
    if (!conflict) return checkpoint;
    onFinding(conflict);
    throw new SelloError(conflict.code, "the log's is not shown to be of the same history");
  }

  return async (index, revokedAt) => {
    if (isWitnessedInTime(current.witnessedAt, revokedAt)) return;
    if (!kept || kept.size <= index) {
      // A log that has stopped answering is not asked once more for every entry.
      const found = failure ?? (await covering(index).catch(expected));
      if (found instanceof SelloError) {
        if (found.code === "unreachable") failure = found;
        throw revocationUnchecked(found.message);
      }
      kept = found;
    }
    if (isWitnessedInTime(kept.witnessedAt, revokedAt)) return;
    throw revocationBackdated(revokedAt);
  };
}
