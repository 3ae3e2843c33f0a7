import { utf8 } from "../crypto/bytes.ts";
import {
  encapsulate,
  openWithSecret,
  type SharedSecret,
  sealWithSecret,
  sharedSecretOf,
} from "../crypto/hpke.ts";
import type { KeyPair } from "../crypto/provider.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { type Body, decodeBody } from "./body.ts";
import { encodeTransientCbor } from "./cbor.ts";
import { checkEnvelopeSize, type Envelope, isSignedBy, signEnvelope } from "./envelope.ts";
import { encodeHeader } from "./header.ts";
import { unwrapSecret, wrapSecret } from "./recipients.ts";

/** Who signs a receipt, who can read it, and where it will be published. */
export interface Route {
  service: string;
  key: SigningKey;
  tokenReference: Uint8Array;
  ownerKey: Uint8Array;
  /** Further X25519 keys that can read it. */
  recipients?: readonly Uint8Array[];
  logUrl: string;
}

/** Turns an encoded body into an envelope. */
export type Sealer = (body: Uint8Array) => Promise<Uint8Array>;

/** Works out once what all the receipts on a route share. Each is still sealed with a fresh key. */
export function createSealer(route: Route): Sealer {
  const { service, key, tokenReference, ownerKey, recipients = [], logUrl } = route;
  const header = { kid: utf8(key.kid), tokenReference, logUrl };
  const plainHeader = encodeHeader(header);
  const info = hpkeInfo(service, tokenReference).slice();
  return async (body) => {
    const secret = await encapsulate(ownerKey);
    const wrapped: Uint8Array[] = [];
    for (const recipient of recipients) wrapped.push(await wrapSecret(secret, recipient, route));
    const aad = wrapped.length > 0 ? encodeHeader(header, wrapped) : plainHeader;
    const envelope = signEnvelope(aad, await sealWithSecret(secret, body, { info, aad }), key);
    checkEnvelopeSize(envelope);
    return envelope;
  };
}

/** A service as the registry knows it. */
export interface Signer {
  service: string;
  publicKey: Uint8Array;
}

function checkSignature(envelope: Envelope, signer: Signer): void {
  if (!isSignedBy(envelope, signer.publicKey)) throw signatureInvalid(signer);
}

export function signatureInvalid(signer: Signer): SelloError {
  return new SelloError(
    "signature-invalid",
    `the receipt was not signed by the registered key of ${signer.service}`,
  );
}

/** The key of an owner or a further recipient, or the secret of one receipt that either has disclosed. */
type OpeningKey = KeyPair | SharedSecret;

/** Checks the signature, decrypts with the first of the keys that fits, and validates the body. */
export async function unseal(envelope: Envelope, signer: Signer, keys: readonly OpeningKey[]): Promise<Body> {
  checkSignature(envelope, signer);
  return decodeBody((await decrypt(envelope, signer, keys)).plaintext, envelope.header);
}

/** The plaintext, and the secret that opened it. */
export async function decrypt(
  { header, headerBytes, payload }: Envelope,
  { service }: Signer,
  keys: readonly OpeningKey[],
): Promise<{ plaintext: Uint8Array; secret: SharedSecret }> {
  const { tokenReference, wrappedSecrets } = header;
  const context = { info: hpkeInfo(service, tokenReference), aad: headerBytes };
  for (const key of keys) {
    const secret = "sharedSecret" in key ? key : await sharedSecretOf(key, payload);
    const plaintext = secret && (await openWithSecret(secret, payload, context));
    if (secret && plaintext) return { plaintext, secret };
  }
  for (const wrapped of wrappedSecrets) {
    for (const key of keys) {
      const secret =
        "publicKey" in key && (await unwrapSecret(wrapped, key, { service, tokenReference }, payload));
      const plaintext = secret && (await openWithSecret(secret, payload, context));
      if (secret && plaintext) return { plaintext, secret };
    }
  }
  throw new SelloError(
    "decryption-failed",
    `${service} signed the receipt, but this owner key does not open it; most likely the token names another key, or the service signs under another identifier`,
  );
}

/** Transient: copy it to keep it. */
export function hpkeInfo(service: string, tokenReference: Uint8Array): Uint8Array {
  return encodeTransientCbor(["sello/0.1.0/receipt", service, tokenReference], 64 + 3 * service.length);
}
