import { SelloError } from "../error.ts";
import { type SignedCheckpoint, verifyCheckpoint } from "./checkpoint.ts";
import { verifyCosignatures } from "./note.ts";
import type { TrustedLog } from "./policy.ts";
import { bestQuorumScore, isQuorumMet, type Witness } from "./quorum.ts";

/** A checkpoint that its log signed and a quorum cosigned. Times are Unix milliseconds. */
export interface WitnessedCheckpoint extends SignedCheckpoint {
  /** The policy's names for the witnesses that cosigned. */
  cosigners: string[];
  /** The latest time at which a whole quorum still knew no larger tree: how fresh this is. */
  asOf: number;
  /** The earliest time by which a whole quorum had seen this tree: how old its leaves must be. */
  witnessedAt: number;
  /** Whether the policy's `auditors` cosigned too. */
  audited: boolean;
}

// Successive replies from a log mostly bear the same checkpoint.
const lastVerified = new WeakMap<TrustedLog, WitnessedCheckpoint>();

/** Opens a checkpoint of this one log, and insists on its quorum. */
export function verifyWitnessedCheckpoint(note: string, log: TrustedLog): WitnessedCheckpoint {
  const last = lastVerified.get(log);
  if (last?.note === note) return last;

  const checkpoint = verifyCheckpoint(note, log.key);
  // One entry a witness, however many lines it signed.
  const times = new Map<Witness, number[]>();
  for (const witness of log.witnesses) {
    const cosigned = verifyCosignatures(checkpoint, witness.key).filter((time) => time > 0);
    if (cosigned.length > 0) times.set(witness, cosigned);
  }
  const cosigners = [...times.keys()].map((witness) => witness.name);
  const best = (score: (cosigned: number[]) => number): number | undefined =>
    log.quorum &&
    bestQuorumScore(log.quorum, (witness) =>
      times.has(witness) ? score(times.get(witness) ?? []) : undefined,
    );
  const asOf = best((cosigned) => Math.max(...cosigned));
  const negatedEarliest = best((cosigned) => -Math.min(...cosigned));
  if (asOf === undefined || negatedEarliest === undefined) throw noQuorum(checkpoint, log, times);

  const audited = log.auditors !== undefined && isQuorumMet(log.auditors, (witness) => times.has(witness));
  const witnessed = {
    ...checkpoint,
    cosigners,
    asOf,
    witnessedAt: -negatedEarliest,
    audited,
  };
  lastVerified.set(log, witnessed);
  return witnessed;
}

function noQuorum(checkpoint: SignedCheckpoint, log: TrustedLog, times: Map<Witness, number[]>): SelloError {
  if (!log.quorum) {
    return new SelloError(
      "quorum-missing",
      `the policy says "quorum none", but a receipt counts only under a witnessed checkpoint`,
    );
  }
  const signers = [...times].map(([{ name }, { length }]) =>
    length > 1 ? `${name} (${length} times, which counts once)` : name,
  );
  return new SelloError(
    [...times.values()].some(({ length }) => length > 1) ? "witness-repeated" : "quorum-missing",
    `checkpoint ${checkpoint.size} of ${log.url} lacks the quorum "${log.quorum.name}"; it is cosigned by ${signers.join(", ") || "no trusted witness"}`,
  );
}
