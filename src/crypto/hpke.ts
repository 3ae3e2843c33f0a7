import { asKey, suite } from "./hpke-suite.ts";
import { randomBytes, x25519PublicKey } from "./primitives.ts";
import type { KeyPair } from "./provider.ts";
import { transientConcat } from "./transient.ts";

export const ENC_BYTES = 32;

export interface HpkeContext {
  info: Uint8Array;
  aad: Uint8Array;
}

export function x25519KeyPair(privateKey: Uint8Array = randomBytes(32)): KeyPair {
  return { privateKey, publicKey: x25519PublicKey(privateKey) };
}

export function cryptoKeyPair({ privateKey, publicKey }: KeyPair): CryptoKeyPair {
  return { privateKey: asKey(privateKey), publicKey: asKey(publicKey) };
}

/**
 * RFC 9180 base mode, single shot. Returns `enc || ciphertext`.
 *
 * @param ephemeral Only for reproducing test vectors: using one twice reveals both plaintexts.
 */
export async function hpkeSeal(
  recipient: Uint8Array,
  plaintext: Uint8Array,
  { info, aad }: HpkeContext,
  ephemeral?: KeyPair,
): Promise<Uint8Array> {
  const ekm = ephemeral && cryptoKeyPair(ephemeral);
  const { enc, ct } = await suite.seal(
    { recipientPublicKey: asKey(recipient), info: whole(info), ekm },
    whole(plaintext),
    whole(aad),
  );
  return transientConcat(enc as unknown as Uint8Array, ct as unknown as Uint8Array);
}

/** Opens `enc || ciphertext`, or gives undefined if it was not sealed to this key in this context. */
export async function hpkeOpen(
  recipient: KeyPair,
  sealed: Uint8Array,
  { info, aad }: HpkeContext,
): Promise<Uint8Array | undefined> {
  const params = {
    recipientKey: cryptoKeyPair(recipient),
    enc: sealed.subarray(0, ENC_BYTES),
    info,
  };
  try {
    return (await suite.open(params, sealed.subarray(ENC_BYTES), whole(aad))) as unknown as Uint8Array;
  } catch {
    return undefined;
  }
}

/** The library copies a view, but takes a buffer as it is. */
export function whole(bytes: Uint8Array): ArrayBufferLike | Uint8Array {
  return bytes.length === bytes.buffer.byteLength ? bytes.buffer : bytes;
}
