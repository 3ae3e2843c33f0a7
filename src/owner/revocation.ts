import { expected, SelloError } from "../error.ts";
import type { SignedCheckpoint } from "../tlog/checkpoint.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { verifyWitnessedCheckpoint, type WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { isWitnessedInTime, revocationBackdated, revocationUnchecked } from "./check-revocation.ts";
import type { OwnerMemory } from "./memory.ts";
import type { LogSource, Visit } from "./visit.ts";

/** The checkpoint under which an entry was proven. For an entry from the store, it is the remembered one. */
export type ProvenUnder = SignedCheckpoint | WitnessedCheckpoint;

/** Throws unless witnesses saw the entry soon enough after its key's revocation. */
export type WitnessCheck = (index: number, revokedAt: number, under: ProvenUnder) => Promise<void>;

/**
 * A stolen key can backdate a receipt and a colluding log can backdate its leaf, so the witnesses'
 * clocks must agree with the log's: a quorum must have cosigned the leaf soon after the revocation.
 */
export function witnessCheck(source: LogSource, visit: Visit, memory: OwnerMemory): WitnessCheck {
  // Entries mostly come in log order, so one kept checkpoint serves a run of them.
  let last: { from: number; under: ProvenUnder; kept: WitnessedCheckpoint } | undefined;

  async function covering(index: number, under: ProvenUnder): Promise<WitnessedCheckpoint> {
    if (last?.under === under && last.from <= index && index < last.kept.size) return last.kept;
    const kept = await keptCheckpoint(source, visit, index);
    await requireOneHistory(visit, kept, under);
    last = { from: index, under, kept };
    return kept;
  }

  return async (index, revokedAt, under) => {
    // What the store keeps is of the remembered history, which a fresh answer is not yet known to be.
    const known = "witnessedAt" in under ? undefined : savedCheckpoint(source.log, memory, index);
    if (known && isWitnessedInTime(known.witnessedAt, revokedAt)) return;
    const kept =
      "witnessedAt" in under && isWitnessedInTime(under.witnessedAt, revokedAt)
        ? under
        : await covering(index, under).catch(expected);
    if (kept instanceof SelloError) {
      if (kept.code === "unreachable" && !visit.isDown) visit.fail(kept);
      throw revocationUnchecked(kept.message);
    }
    if (!isWitnessedInTime(kept.witnessedAt, revokedAt)) throw revocationBackdated(revokedAt);
    // One that is larger says nothing of the history between it and the entries' own.
    if (kept.size <= under.size) visit.vouching.add(kept);
  };
}

/** The earliest checkpoint that the store has of the leaf. */
export function savedCheckpoint(
  log: TrustedLog,
  memory: OwnerMemory,
  index: number,
): WitnessedCheckpoint | undefined {
  const note = memory.vouching(log, index);
  try {
    return note === undefined ? undefined : verifyWitnessedCheckpoint(note, log);
  } catch (thrown) {
    // Today's policy may trust other witnesses.
    expected(thrown);
    return undefined;
  }
}

/** The earliest checkpoint that the log has of the leaf. */
export async function keptCheckpoint(
  { log, api }: LogSource,
  visit: Visit,
  index: number,
): Promise<WitnessedCheckpoint> {
  if (visit.isDown) throw new SelloError("unreachable", "the log cannot be reached");
  const note = await api.checkpointCovering(index);
  const kept = note === undefined ? undefined : verifyWitnessedCheckpoint(note, log);
  if (kept && kept.size > index) return kept;
  throw new SelloError("checkpoint-missing", "the log kept none that holds it");
}

export async function requireOneHistory(
  visit: Visit,
  kept: SignedCheckpoint,
  other: SignedCheckpoint,
): Promise<void> {
  const conflict = await visit.history.compare(kept, other);
  if (!conflict) return;
  visit.spoil(conflict);
  throw new SelloError(conflict.code, "the log's is not shown to be of the same history");
}
