import { fromText, toHex } from "../../crypto/bytes.ts";
import { expected } from "../../error.ts";
import { ConariumError } from "../failure.ts";
import type { BlockSource } from "./blocks.ts";
import { SHA256 } from "./operations.ts";
import { attestationsOf, type Proof, type ProofNode } from "./proof.ts";
import { decodeProof } from "./proof-bytes.ts";
import type { AnchorRow } from "./sidecar.ts";

/** Each costs two requests. A real proof has one for each calendar. */
const MAX_BITCOIN_ATTESTATIONS = 16;

/** How far a sound proof has come. A pending attestation is unsigned, so it shows no time at all. */
export type Standing = { state: "pending" } | { state: "bitcoin"; bitcoinBlock: number; blockTime: string };

export function invalidAnchor(message: string): ConariumError {
  return new ConariumError("anchor-invalid", message);
}

/** The offline half of a check: the row's proof, if it is a proof of `hash` and says what the row says. */
export function openRow(row: AnchorRow, hash: string): Proof {
  const bytes = fromText(row.ots, "base64");
  if (!bytes) throw invalidAnchor("the proof is not base64");
  const proof = openProof(bytes);
  const digest = toHex(proof.root.message);
  if (proof.hashTag !== SHA256 || `sha256:${digest}` !== hash)
    throw invalidAnchor(`the proof is of the digest ${digest}, not of ${hash}`);
  const heights = attestationsOf(proof.root, "bitcoin").map(({ height }) => height);
  if (row.state === "bitcoin" && heights.length === 0)
    throw invalidAnchor("the stamp claims to be in Bitcoin, but its proof reaches no block");
  if (typeof row.bitcoinBlock === "number" && !heights.includes(row.bitcoinBlock))
    throw invalidAnchor(`the stamp claims block ${row.bitcoinBlock}, which its proof does not reach`);
  return proof;
}

export function openProof(bytes: Uint8Array): Proof {
  try {
    return decodeProof(bytes);
  } catch (thrown) {
    throw invalidAnchor(expected(thrown).message);
  }
}

/**
 * Compares every Bitcoin attestation with its block, and gives the earliest. One that is false
 * makes the proof invalid (14), which outranks one that could not be checked (15).
 */
export async function judgeProof(root: ProofNode, blocks: BlockSource): Promise<Standing> {
  const claims = attestationsOf(root, "bitcoin").sort((a, b) => a.height - b.height);
  if (claims.length > MAX_BITCOIN_ATTESTATIONS)
    throw invalidAnchor(`the proof has more than ${MAX_BITCOIN_ATTESTATIONS} Bitcoin attestations`);
  if (claims.some(({ message }) => message.length !== 32))
    throw invalidAnchor("the proof gives Bitcoin a Merkle root that is not 32 bytes long");
  const outcomes = await Promise.all(
    claims.map(async ({ height, message }): Promise<Standing | ConariumError> => {
      const header = await blocks(height).catch(expected);
      if (header instanceof Error) return new ConariumError("anchor-unchecked", header.message);
      const found = toHex(Uint8Array.from(message).reverse());
      if (found !== header.merkleRoot)
        return invalidAnchor(
          `the proof leads to ${found}, but block ${height} has the root ${header.merkleRoot}`,
        );
      return {
        state: "bitcoin",
        bitcoinBlock: height,
        blockTime: new Date(header.time * 1000).toISOString(),
      };
    }),
  );
  const failures = outcomes.filter((outcome) => outcome instanceof ConariumError);
  if (failures.length > 0) throw gravest(failures);
  if (outcomes.length > 0) return outcomes[0] as Standing;
  if (attestationsOf(root, "pending").length > 0) return { state: "pending" };
  throw new ConariumError(
    "anchor-unchecked",
    "the proof has attestations only of kinds that are not known here",
  );
}

/** Of one or more failures, the first that shows something to be false, or else the first. */
export function gravest(failures: ConariumError[]): ConariumError {
  return failures.find(({ code }) => code === "anchor-invalid") ?? (failures[0] as ConariumError);
}

/** A failure of a check, with the place that it is about. Anything else is thrown again. */
export function located(thrown: unknown, place: string): ConariumError {
  if (!(thrown instanceof ConariumError) || thrown.code === "cannot-begin") throw thrown;
  const verdict = thrown.code === "anchor-unchecked" ? "could not be checked" : "is invalid";
  return new ConariumError(thrown.code, `${place} ${verdict}: ${thrown.message}`);
}
