import { ed25519Verify } from "../crypto/primitives.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { MAX_ENVELOPE_BYTES } from "../limits.ts";
import { decodeCborInPlace, encodeCbor, encodeTransientCbor } from "./cbor.ts";
import { decodeHeader, type Header } from "./header.ts";

/** The encapsulated key, a byte of ciphertext and the tag. */
const MIN_PAYLOAD_BYTES = 32 + 1 + 16;
const NO_EXTERNAL_AAD = new Uint8Array(0);

/** A well-formed COSE_Sign1 receipt, whose signature has not been checked. Its three parts are views of `bytes`. */
export interface Envelope {
  bytes: Uint8Array;
  header: Header;
  headerBytes: Uint8Array;
  payload: Uint8Array;
  signature: Uint8Array;
}

export function signEnvelope(headerBytes: Uint8Array, payload: Uint8Array, key: SigningKey): Uint8Array {
  return encodeCbor([headerBytes, {}, payload, key.sign(toBeSigned(headerBytes, payload))]);
}

export function isSignedBy(envelope: Envelope, publicKey: Uint8Array): boolean {
  return ed25519Verify(publicKey, toBeSigned(envelope.headerBytes, envelope.payload), envelope.signature);
}

export function parseEnvelope(bytes: Uint8Array): Envelope {
  checkEnvelopeSize(bytes);
  const parts = decodeCborInPlace(bytes, "envelope-malformed", "the envelope");
  if (!Array.isArray(parts) || parts.length !== 4) throw malformed("is not an untagged array of four");
  const [headerBytes, unprotected, payload, signature] = parts;
  if (!(headerBytes instanceof Uint8Array)) throw malformed("has no protected header");
  const header = decodeHeader(headerBytes);
  if (!(unprotected instanceof Map) || unprotected.size > 0)
    throw malformed("needs an empty unprotected header");
  if (!(payload instanceof Uint8Array) || payload.length < MIN_PAYLOAD_BYTES) {
    throw malformed(`needs a payload of at least ${MIN_PAYLOAD_BYTES} bytes`);
  }
  if (!(signature instanceof Uint8Array) || signature.length !== 64)
    throw malformed("needs a signature of 64 bytes");
  return { bytes, header, headerBytes, payload, signature };
}

export function checkEnvelopeSize(bytes: Uint8Array): void {
  if (bytes.length <= MAX_ENVELOPE_BYTES) return;
  throw new SelloError(
    "envelope-too-large",
    `the envelope has ${bytes.length} bytes; the limit is ${MAX_ENVELOPE_BYTES}`,
  );
}

function toBeSigned(headerBytes: Uint8Array, payload: Uint8Array): Uint8Array {
  return encodeTransientCbor(
    ["Signature1", headerBytes, NO_EXTERNAL_AAD, payload],
    headerBytes.length + payload.length + 32,
  );
}

function malformed(problem: string): SelloError {
  return new SelloError("envelope-malformed", `the envelope ${problem}`);
}
