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

const FIELD_PRIME = 2n ** 255n - 19n;
/** The u-coordinate of each point of order 1, 2, 4 or 8, on the curve and on its twist. */
const LOW_ORDER = [
  0n,
  1n,
  FIELD_PRIME - 1n,
  325606250916557431795983626356110631294008115727848805560023387167927233504n,
  39382357235489614581723060781553021112529911719440698176882885853963445705823n,
];

/**
 * Whether what is sealed to this key can be opened. Agreement with a low-order point always fails,
 * and HPKE hashes the key's bytes, so a second spelling of a good point would seal for nobody.
 */
export function isX25519PublicKey(publicKey: Uint8Array): boolean {
  if (publicKey.length !== 32) return false;
  const u = BigInt(`0x${provider.toText(publicKey.toReversed(), "hex")}`);
  return u < FIELD_PRIME && !LOW_ORDER.includes(u);
}
