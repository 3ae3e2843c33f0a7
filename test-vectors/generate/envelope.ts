import { encode, Tagged } from "cborg";
import { hpkeSeal, x25519KeyPair } from "../../src/crypto/hpke.ts";
import type { KeyPair } from "../../src/crypto/provider.ts";
import { hash, hex, join, LOG_URL, owner, REFERENCE, SERVICE, serviceKey, unhex } from "./cast.ts";

// Builds receipts from the protocol's own description, with every part open to damage.

/** A map's members, in the order in which they are written. */
export type Members = [key: unknown, value: unknown][];

/** CBOR that no honest encoder would write, in hex. */
export class Raw {
  readonly bytes: Uint8Array;

  constructor(text: string) {
    this.bytes = unhex(text);
  }
}

export const cbor = (value: unknown): Uint8Array => (value instanceof Raw ? value.bytes : encode(value));

export function mapOf(members: Members): Uint8Array {
  return join(Uint8Array.of(0xa0 + members.length), ...members.flat().map(cbor));
}

/** The map with some members replaced, added or (by undefined) removed, in deterministic order. */
function changed(members: Members, changes: Members): Uint8Array {
  const kept = [...new Map([...members, ...changes])].filter(([, value]) => value !== undefined);
  return mapOf(kept.sort(([a], [b]) => Buffer.compare(cbor(a), cbor(b))));
}

export const [ALG, CRIT, KID, VERSION, TOKEN_REFERENCE, LOG] = [1, 2, 4, -65537, -65538, -65539];

export const HEADER: Members = [
  [ALG, -8],
  [KID, new TextEncoder().encode(serviceKey.kid)],
  [VERSION, "0.1.0"],
  [TOKEN_REFERENCE, REFERENCE],
  [LOG, LOG_URL],
];

export const INPUT_HASH = hash('{"order":7}');
export const OUTPUT_HASH = hash('{"refunded":true}');

export const BODY: Members = [
  ["timestamp", new Tagged(0, "2026-06-01T12:00:00Z")],
  ["action-type", "payments.refund"],
  ["result-status", "success"],
  ["agent-identifier", hex(REFERENCE.subarray(0, 16))],
  ["action-input-hash", INPUT_HASH],
  ["action-output-hash", OUTPUT_HASH],
];

export const headerWith = (...changes: Members): Uint8Array => changed(HEADER, changes);
export const bodyWith = (changes: object = {}): Uint8Array => changed(BODY, Object.entries(changes));

export interface Recipe {
  header?: Uint8Array;
  body?: Uint8Array;
  aad?: Uint8Array;
  info?: unknown[];
  recipient?: Uint8Array;
  ephemeral?: KeyPair;
  /** Changes the payload before it is signed. */
  payload?(honest: Uint8Array): Uint8Array;
  sign?(message: Uint8Array): Uint8Array;
  /** Writes the four parts. */
  frame?(parts: unknown[]): Uint8Array;
}

export async function envelopeOf({
  header = headerWith(),
  body = bodyWith(),
  aad = header,
  info = ["sello/0.1.0/receipt", SERVICE, REFERENCE],
  recipient = owner.publicKey,
  ephemeral = x25519KeyPair(hash(header, body)),
  payload: alter = (honest) => honest,
  sign = serviceKey.sign,
  frame = cbor,
}: Recipe = {}): Promise<Uint8Array> {
  const payload = alter(await hpkeSeal(recipient, body, { info: cbor(info), aad }, ephemeral));
  return frame([header, {}, payload, sign(cbor(["Signature1", header, new Uint8Array(), payload]))]);
}
