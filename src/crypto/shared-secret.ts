import { CipherSuite, type KemInterface } from "@hpke/core";
import type { HpkeContext } from "./hpke.ts";
import { asKey, suite } from "./hpke-suite.ts";
import type { KeyPair } from "./provider.ts";

/** What HPKE's KEM agreed for one message. It opens that message, and tells nothing of the recipient's key. */
export interface SharedSecret {
  sharedSecret: Uint8Array;
}

const { encSize } = suite.kem;

/** The same suite from the key schedule on: its KEM is handed the secret as its key, and hands it back. */
const afterKem = new CipherSuite({
  kem: { id: suite.kem.id, decap: async ({ recipientKey }) => recipientKey as unknown } as KemInterface,
  kdf: suite.kdf,
  aead: suite.aead,
});

/**
 * The secret of `enc || ciphertext`, or undefined if `enc` has low order. Show it to nobody until it
 * has opened this very message: a sender can copy another message's `enc`, to be given that one's secret.
 */
export async function sharedSecretOf(
  { privateKey, publicKey }: KeyPair,
  sealed: Uint8Array,
): Promise<SharedSecret | undefined> {
  const recipientKey = { privateKey: asKey(privateKey), publicKey: asKey(publicKey) };
  return suite.kem.decap({ recipientKey, enc: sealed.subarray(0, encSize) }).then(
    (secret) => ({ sharedSecret: new Uint8Array(secret) }),
    () => undefined,
  );
}

/** Opens `enc || ciphertext`, or gives undefined if the secret or the context is another's. */
export function openWithSecret(
  { sharedSecret }: SharedSecret,
  sealed: Uint8Array,
  { info, aad }: HpkeContext,
): Promise<Uint8Array | undefined> {
  const params = { recipientKey: asKey(sharedSecret), enc: sealed.subarray(0, encSize), info };
  return afterKem.open(params, sealed.subarray(encSize), aad).then(
    (plaintext) => new Uint8Array(plaintext),
    () => undefined,
  );
}
