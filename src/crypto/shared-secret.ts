import { CipherSuite, type KemInterface } from "@hpke/core";
import { cryptoKeyPair, ENC_BYTES, type HpkeContext, whole } from "./hpke.ts";
import { asKey, suite } from "./hpke-suite.ts";
import type { KeyPair } from "./provider.ts";
import { transientConcat } from "./transient.ts";

// HPKE in its two halves, for those who pass the secret in between on to someone else.

/** What HPKE's KEM agreed for one message. It opens that message, and tells nothing of the recipient's key. */
export interface SharedSecret {
  sharedSecret: Uint8Array;
}

/** A fresh secret, and the `enc` from which its recipient works it out. */
export interface Encapsulation extends SharedSecret {
  enc: Uint8Array;
}

/** The same suite from the key schedule on: its KEM is handed its result as the key, and hands it back. */
const afterKem = new CipherSuite({
  kem: {
    id: suite.kem.id,
    encap: async ({ recipientPublicKey }) => recipientPublicKey as unknown,
    decap: async ({ recipientKey }) => recipientKey as unknown,
  } as KemInterface,
  kdf: suite.kdf,
  aead: suite.aead,
});

export function encapsulate(recipient: Uint8Array): Promise<Encapsulation> {
  return suite.kem.encap({
    recipientPublicKey: asKey(recipient),
  }) as Promise<unknown> as Promise<Encapsulation>;
}

/** Returns `enc || ciphertext`. Sealing twice with one encapsulation would reveal both plaintexts. */
export async function sealWithSecret(
  encapsulation: Encapsulation,
  plaintext: Uint8Array,
  { info, aad }: HpkeContext,
): Promise<Uint8Array> {
  const params = { recipientPublicKey: encapsulation as unknown as CryptoKey, info: whole(info) };
  const { ct } = await afterKem.seal(params, whole(plaintext), whole(aad));
  return transientConcat(encapsulation.enc, ct as unknown as Uint8Array);
}

/**
 * The secret of `enc || ciphertext`, or undefined if `enc` has low order. Show it to nobody until it
 * has opened this very message: a sender can copy another message's `enc`, to be given that one's secret.
 */
export function sharedSecretOf(recipient: KeyPair, sealed: Uint8Array): Promise<SharedSecret | undefined> {
  return suite.kem.decap({ recipientKey: cryptoKeyPair(recipient), enc: sealed.subarray(0, ENC_BYTES) }).then(
    (secret) => ({ sharedSecret: secret as unknown as Uint8Array }),
    () => undefined,
  );
}

/** Opens `enc || ciphertext`, or gives undefined if the secret or the context is another's. */
export function openWithSecret(
  { sharedSecret }: SharedSecret,
  sealed: Uint8Array,
  { info, aad }: HpkeContext,
): Promise<Uint8Array | undefined> {
  const params = { recipientKey: asKey(sharedSecret), enc: sealed.subarray(0, ENC_BYTES), info };
  return afterKem.open(params, sealed.subarray(ENC_BYTES), whole(aad)).then(
    (plaintext) => plaintext as unknown as Uint8Array,
    () => undefined,
  );
}
