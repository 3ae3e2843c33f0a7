import { toHex } from "../crypto/bytes.ts";
import { resolveSigner } from "../identity/registry.ts";
import { parseEnvelope } from "../receipt/envelope.ts";
import { unseal } from "../receipt/seal.ts";
import { formatTimestamp } from "../receipt/timestamp.ts";
import { type Attestation, attestationOf, type Trust } from "./check-receipt.ts";

export interface OpenedEnvelope extends Omit<Attestation, "timestamp" | "call"> {
  timestamp: string;
  /** The log that the receipt names. Nothing here shows that the log holds it. */
  logUrl: string;
  /** Set if the key is revoked. Only a log can then show that the receipt came first. */
  revokedAt?: string;
  /** The body's exact CBOR, in hex. */
  body: string;
}

/** Checks one envelope's signature and reads its body, offline, with no claim about any log. */
export async function openEnvelope(
  bytes: Uint8Array,
  { registry, ownerKeys }: Trust,
): Promise<OpenedEnvelope> {
  const envelope = parseEnvelope(bytes);
  const kid = toHex(envelope.header.kid);
  const signer = resolveSigner(registry, kid);
  const body = await unseal(envelope, signer, ownerKeys);
  const { call: _inFields, ...attestation } = attestationOf(envelope, signer.service, body);
  const revokedAt = registry.revoked.get(kid);
  return {
    ...attestation,
    timestamp: formatTimestamp(body.timestamp),
    logUrl: envelope.header.logUrl,
    revokedAt: revokedAt === undefined ? undefined : formatTimestamp(revokedAt),
    body: toHex(body.bytes),
  };
}
