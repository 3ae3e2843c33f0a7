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

/** Whether anything can be sealed to this key. Agreement with a low-order point always fails. */
export function isX25519PublicKey(publicKey: Uint8Array): boolean {
  try {
    provider.x25519(PROBE, publicKey);
    return true;
  } catch {
    return false;
  }
}
