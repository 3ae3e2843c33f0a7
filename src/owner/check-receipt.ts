import type { FoundLeaf } from "../client/lookup.ts";
import { equalBytes, toHex } from "../crypto/bytes.ts";
import type { KeyPair } from "../crypto/provider.ts";
import { SelloError } from "../error.ts";
import { describeKid, type Registry, resolveSigner } from "../identity/registry.ts";
import type { Body, Status } from "../receipt/body.ts";
import { type Envelope, parseEnvelope } from "../receipt/envelope.ts";
import { FIELD, OUTCOMES, type Outcome } from "../receipt/own-fields.ts";
import { formatTimestamp } from "../receipt/timestamp.ts";
import { decodeLeaf } from "../tlog/leaf.ts";
import { fieldsJson, type Json } from "./fields-json.ts";

// The protocol's checks of one entry. `inspect` runs those that need only the leaf, and the judge the rest.

/** An envelope that is provably in the log that it names. Nothing says yet who wrote it. */
export interface PlacedEnvelope {
  log: string;
  index: number;
  integratedTime: number;
  envelope: Envelope;
  /** In hex. */
  kid: string;
}

/** What a receipt says. Hashes are in hex, and times in Unix milliseconds. */
export interface Attestation {
  kid: string;
  service: string;
  tokenReference: string;
  actionType: string;
  status: Status;
  outcome?: Outcome;
  timestamp: number;
  inputHash: string;
  outputHash: string;
  /** Its place among the calls that one process served for this token. */
  call?: { stream: string; seq: number };
  fields: Record<string, Json>;
}

/** A receipt that passed every check. */
export interface VerifiedReceipt
  extends Attestation,
    Pick<PlacedEnvelope, "log" | "index" | "integratedTime"> {}

export interface Trust {
  registry: Registry;
  ownerKeys: readonly KeyPair[];
}

/** @param reference The one that was asked for, if any was. */
export function checkPlacement(
  { index, leaf, included }: FoundLeaf,
  log: string,
  reference?: Uint8Array,
): PlacedEnvelope {
  const decoded = decodeLeaf(leaf);
  if (decoded.type !== "receipt")
    throw new SelloError("leaf-malformed", "the leaf is an index, not a receipt");
  const envelope = parseEnvelope(decoded.envelope);
  const { logUrl, tokenReference, kid } = envelope.header;
  if (logUrl !== log) {
    throw new SelloError(
      "log-mismatch",
      `the receipt was made for ${logUrl.slice(0, 200)}, not for the log that returned it`,
    );
  }
  if (reference && !equalBytes(tokenReference, reference)) {
    throw new SelloError("reference-mismatch", "the receipt belongs to another token than the one asked for");
  }
  if (!included)
    throw new SelloError("inclusion-invalid", "the entry is not proven to be under the witnessed checkpoint");
  return { log, index, integratedTime: decoded.time, envelope, kid: toHex(kid) };
}

/** Throws if the key was revoked before the log took the receipt. Returns the time of a later revocation. */
export function checkRevocation(
  { kid, integratedTime }: Pick<PlacedEnvelope, "kid" | "integratedTime">,
  registry: Registry,
): number | undefined {
  const revokedAt = registry.revoked.get(kid);
  // The body's own timestamp never counts: whoever stole the key writes it.
  if (revokedAt === undefined || integratedTime < revokedAt) return revokedAt;
  throw new SelloError(
    "key-revoked",
    `the key ${describeKid(kid)} of ${resolveSigner(registry, kid).service} was revoked at ${formatTimestamp(revokedAt)}, and the log took the receipt at ${formatTimestamp(integratedTime)}`,
  );
}

export function attestationOf({ header }: Envelope, service: string, body: Body): Attestation {
  const own = body.fields.get(service);
  const stream = own?.get(FIELD.stream);
  const seq = own?.get(FIELD.seq);
  const outcome = own?.get(FIELD.outcome);
  const isNumbered = stream instanceof Uint8Array && typeof seq === "number" && seq >= 1;
  return {
    kid: toHex(header.kid),
    service,
    tokenReference: toHex(header.tokenReference),
    actionType: body.actionType,
    status: body.status,
    outcome:
      typeof outcome === "string" && Object.hasOwn(OUTCOMES, outcome) ? (outcome as Outcome) : undefined,
    timestamp: body.timestamp,
    inputHash: toHex(body.inputHash),
    outputHash: toHex(body.outputHash),
    call: isNumbered ? { stream: toHex(stream), seq } : undefined,
    fields: fieldsJson(body.fields),
  };
}
