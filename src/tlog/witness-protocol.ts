import { fromText, toText } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { parseDecimal } from "./checkpoint.ts";
import { HASH_BYTES } from "./merkle.ts";

// The `add-checkpoint` exchange of the C2SP witness protocol.

const MAX_PROOF_LINES = 63;

/** The type of a 409 whose body is the size that the witness holds. */
export const SIZE_CONTENT_TYPE = "text/x.tlog.size";

export interface CosignRequest {
  /** The size that the log believes the witness to hold. */
  oldSize: number;
  proof: Uint8Array[];
  /** The checkpoint, signed by the log. */
  note: string;
}

export interface WitnessReply {
  status: number;
  contentType: string;
  body: string;
}

/** A witness as a log sees it, whether over HTTP or in this process. */
export type AddCheckpoint = (request: string, signal?: AbortSignal) => Promise<WitnessReply>;

export function formatCosignRequest({ oldSize, proof, note }: CosignRequest): string {
  return `old ${oldSize}\n${proof.map((hash) => `${toText(hash, "base64")}\n`).join("")}\n${note}`;
}

export function parseCosignRequest(body: string): CosignRequest {
  const split = body.indexOf("\n\n");
  const [first = "", ...lines] = body.slice(0, Math.max(split, 0)).split("\n", MAX_PROOF_LINES + 2);
  const oldSize = first.startsWith("old ") ? parseDecimal(first.slice(4)) : undefined;
  const proof = lines.map((line) => fromText(line, "base64"));
  const isProof = proof.every((hash): hash is Uint8Array => hash?.length === HASH_BYTES);
  if (oldSize === undefined || !isProof || proof.length > MAX_PROOF_LINES) {
    throw new SelloError(
      "request-malformed",
      `expected "old SIZE", up to ${MAX_PROOF_LINES} hashes, a blank line and a checkpoint`,
    );
  }
  return { oldSize, proof, note: body.slice(split + 2) };
}
