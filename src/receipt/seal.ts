import { utf8 } from "../crypto/bytes.ts";
import { type HpkeContext, hpkeOpen, hpkeSeal } from "../crypto/hpke.ts";
import type { KeyPair } from "../crypto/provider.ts";
import { openWithSecret, type SharedSecret } from "../crypto/shared-secret.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { type Body, decodeBody } from "./body.ts";
import { encodeCbor } from "./cbor.ts";
import { checkEnvelopeSize, type Envelope, isSignedBy, signEnvelope } from "./envelope.ts";
import { encodeHeader } from "./header.ts";

/** Who signs a receipt, who can read it, and where it will be published. */
export interface Route {
  service: string;
  key: SigningKey;
  tokenReference: Uint8Array;
  ownerKey: Uint8Array;
  logUrl: string;
}

/** Turns an encoded body into an envelope. */
export type Sealer = (body: Uint8Array) => Promise<Uint8Array>;

/** Works out once what all the receipts on a route share. Each is still sealed with a fresh key. */
export function createSealer({ service, key, tokenReference, ownerKey, logUrl }: Route): Sealer {
  const aad = encodeHeader({ kid: utf8(key.kid), tokenReference, logUrl });
  const context = { info: hpkeInfo(service, tokenReference), aad };
  return async (body) => {
    const envelope = signEnvelope(aad, await hpkeSeal(ownerKey, body, context), key);
    checkEnvelopeSize(envelope);
    return envelope;
  };
}

/** A service as the registry knows it. */
export interface Signer {
  service: string;
  publicKey: Uint8Array;
}

export function checkSignature(envelope: Envelope, signer: Signer): void {
  if (!isSignedBy(envelope, signer.publicKey)) throw signatureInvalid(signer);
}

export function signatureInvalid(signer: Signer): SelloError {
  return new SelloError(
    "signature-invalid",
    `the receipt was not signed by the registered key of ${signer.service}`,
  );
}

/** An owner's key, or the secret of one receipt that an owner has disclosed. */
export type OpeningKey = KeyPair | SharedSecret;

/** Checks the signature, decrypts with the first of the owner's keys that fits, and validates the body. */
export async function unseal(
  envelope: Envelope,
  signer: Signer,
  ownerKeys: readonly OpeningKey[],
): Promise<Body> {
  checkSignature(envelope, signer);
  const context = hpkeContext(envelope, signer);
  for (const ownerKey of ownerKeys) {
    const body = await ("sharedSecret" in ownerKey
      ? openWithSecret(ownerKey, envelope.payload, context)
      : hpkeOpen(ownerKey, envelope.payload, context));
    if (body) return decodeBody(body, envelope.header);
  }
  throw new SelloError(
    "decryption-failed",
    `${signer.service} signed the receipt, but this owner key does not open it; most likely the token names another key, or the service signs under another identifier`,
  );
}

export function hpkeContext({ header, headerBytes }: Envelope, { service }: Signer): HpkeContext {
  return { info: hpkeInfo(service, header.tokenReference), aad: headerBytes };
}

export function hpkeInfo(service: string, tokenReference: Uint8Array): Uint8Array {
  return encodeCbor(["sello/0.1.0/receipt", service, tokenReference]);
}
