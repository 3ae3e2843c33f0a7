import { equalBytes } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { encodeLeaf } from "../tlog/leaf.ts";
import { hashLeaf, type IndexedHash, verifyInclusion } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { verifyWitnessedCheckpoint } from "../tlog/witnessed.ts";
import type { LogApi, Placement, Refusal } from "./log-api.ts";

const UNWITNESSED: Refusal = {
  status: 503,
  code: "quorum-unavailable",
  message: "the log has stored the receipt, but no quorum has witnessed it yet",
};

/**
 * Appends envelopes, and returns a placement only for those now proven to be under a witnessed
 * checkpoint. Sending one again is always safe: equal envelopes are one entry.
 */
export async function publish(
  api: LogApi,
  log: TrustedLog,
  envelopes: readonly Uint8Array[],
  signal?: AbortSignal,
): Promise<(Placement | Refusal)[]> {
  const { results, proof } = await api.append(envelopes, signal);
  const unproven = (): SelloError =>
    new SelloError("inclusion-invalid", `${log.url} did not prove that it holds the receipts`);
  if (results.length !== envelopes.length) throw unproven();
  if (!proof) return results.map((result) => ("index" in result ? UNWITNESSED : result));

  const leaves = new Map<number, IndexedHash>();
  for (const [i, result] of results.entries()) {
    if (!("index" in result)) continue;
    const { index, time } = result;
    const hash = hashLeaf(encodeLeaf({ type: "receipt", time, envelope: envelopes[i] as Uint8Array }));
    // Two different envelopes at one index would let one proof pass for both.
    if (time === 0 || !equalBytes(leaves.get(index)?.hash ?? hash, hash)) throw unproven();
    leaves.set(index, { index, hash });
  }
  const checkpoint = verifyWitnessedCheckpoint(proof.checkpoint, log);
  const ascending = [...leaves.values()].sort((a, b) => a.index - b.index);
  if (ascending.length > 0 && !verifyInclusion(ascending, checkpoint, proof.hashes)) throw unproven();
  return results;
}
