import { provider } from "#primitives";
import { asKey, kem, keySchedule } from "./hpke-suite.ts";
import { randomBytes, x25519PublicKey } from "./primitives.ts";
import type { KeyPair } from "./provider.ts";
import { transientConcat } from "./transient.ts";

// RFC 9180 base mode, single shot. Its two halves are apart, for those who pass the secret on to someone else.

export const ENC_BYTES = 32;

export interface HpkeContext {
  info: Uint8Array;
  aad: Uint8Array;
}

/** What HPKE's KEM agreed for one message. It opens that message, and tells nothing of the recipient's key. */
export interface SharedSecret {
  sharedSecret: Uint8Array;
}

/** A fresh secret, and the `enc` from which its recipient works it out. */
export interface Encapsulation extends SharedSecret {
  enc: Uint8Array;
}

export function x25519KeyPair(privateKey: Uint8Array = randomBytes(32)): KeyPair {
  return { privateKey, publicKey: x25519PublicKey(privateKey) };
}

function cryptoKeyPair({ privateKey, publicKey }: KeyPair): CryptoKeyPair {
  return { privateKey: asKey(privateKey), publicKey: asKey(publicKey) };
}

/** @param ephemeral Only for reproducing test vectors: using one twice reveals both plaintexts. */
export function encapsulate(recipient: Uint8Array, ephemeral?: KeyPair): Promise<Encapsulation> {
  const params = { recipientPublicKey: asKey(recipient), ekm: ephemeral && cryptoKeyPair(ephemeral) };
  return kem.encap(params) as Promise<unknown> as Promise<Encapsulation>;
}

/** Returns `enc || ciphertext`. Sealing twice with one encapsulation would reveal both plaintexts. */
export async function sealWithSecret(
  { enc, sharedSecret }: Encapsulation,
  plaintext: Uint8Array,
  { info, aad }: HpkeContext,
): Promise<Uint8Array> {
  const { key, baseNonce } = await keySchedule(sharedSecret, info);
  return transientConcat(enc, await provider.aeadSeal(key, baseNonce, plaintext, aad));
}

export async function hpkeSeal(
  recipient: Uint8Array,
  plaintext: Uint8Array,
  context: HpkeContext,
  ephemeral?: KeyPair,
): Promise<Uint8Array> {
  return sealWithSecret(await encapsulate(recipient, ephemeral), plaintext, context);
}

/**
 * The secret of `enc || ciphertext`, or undefined if `enc` has low order. Show it to nobody until it
 * has opened this very message: a sender can copy another message's `enc`, to be given that one's secret.
 */
export async function sharedSecretOf(
  recipient: KeyPair,
  sealed: Uint8Array,
): Promise<SharedSecret | undefined> {
  try {
    const params = { recipientKey: cryptoKeyPair(recipient), enc: sealed.subarray(0, ENC_BYTES) };
    return { sharedSecret: (await kem.decap(params)) as unknown as Uint8Array };
  } catch {
    return undefined;
  }
}

/** Opens `enc || ciphertext`, or gives undefined if the secret or the context is another's. */
export async function openWithSecret(
  { sharedSecret }: SharedSecret,
  sealed: Uint8Array,
  { info, aad }: HpkeContext,
): Promise<Uint8Array | undefined> {
  const { key, baseNonce } = await keySchedule(sharedSecret, info);
  try {
    return await provider.aeadOpen(key, baseNonce, sealed.subarray(ENC_BYTES), aad);
  } catch {
    return undefined;
  }
}

export async function hpkeOpen(
  recipient: KeyPair,
  sealed: Uint8Array,
  context: HpkeContext,
): Promise<Uint8Array | undefined> {
  const secret = await sharedSecretOf(recipient, sealed);
  return secret && openWithSecret(secret, sealed, context);
}
