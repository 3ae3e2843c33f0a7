import { provider } from "#primitives";

export const {
  randomBytes,
  sha256,
  sha256Text,
  ed25519Signer,
  ed25519Verify,
  isEd25519PublicKey,
  x25519PublicKey,
} = provider;

const PROBE = new Uint8Array(32).fill(1);
const FIELD_PRIME = 2n ** 255n - 19n;

/**
 * Whether what is sealed to this key can be opened. Agreement with a low-order point always fails,
 * and HPKE hashes the key's bytes, so a second spelling of a good point would seal for nobody.
 */
export function isX25519PublicKey(publicKey: Uint8Array): boolean {
  if (publicKey.reduceRight((u, byte) => u * 256n + BigInt(byte), 0n) >= FIELD_PRIME) return false;
  try {
    provider.x25519(PROBE, publicKey);
    return true;
  } catch {
    return false;
  }
}
