import { ed25519Signer, randomBytes } from "./primitives.ts";

/** A named Ed25519 key. The secret lives in a closure, so printing one reveals nothing. */
export interface SigningKey {
  readonly kid: string;
  readonly publicKey: Uint8Array;
  sign(message: Uint8Array): Uint8Array;
}

export function signingKey(kid: string, seed: Uint8Array = randomBytes(32)): SigningKey {
  return { kid, ...ed25519Signer(seed) };
}
