export type Encoding = "hex" | "base64" | "base64url";

export interface KeyPair {
  publicKey: Uint8Array;
  privateKey: Uint8Array;
}

/**
 * What a platform supplies. The package's `#primitives` import picks libsodium on
 * Node and noble elsewhere, and the two give the same verdict on every input.
 */
export interface Provider {
  randomBytes(length: number): Uint8Array;
  /** SHA-256 of the parts, joined. */
  sha256(...parts: Uint8Array[]): Uint8Array;
  /** SHA-256 of the text's UTF-8. */
  sha256Text(text: string): Uint8Array;
  hmacSha256(key: Uint8Array, ...parts: Uint8Array[]): Uint8Array;

  ed25519Signer(seed: Uint8Array): {
    publicKey: Uint8Array;
    sign(message: Uint8Array): Uint8Array;
  };
  /** By libsodium's rules: no cofactor, no small-order key or R, and canonical encodings only. */
  ed25519Verify(publicKey: Uint8Array, message: Uint8Array, signature: Uint8Array): boolean;
  /** Whether the bytes are the canonical encoding of a point of prime order. */
  isEd25519PublicKey(publicKey: Uint8Array): boolean;

  x25519PublicKey(privateKey: Uint8Array): Uint8Array;
  /** Throws if the public key has low order. */
  x25519(privateKey: Uint8Array, publicKey: Uint8Array): Uint8Array;

  /** ChaCha20-Poly1305. The portable library is asynchronous; libsodium is not. */
  aeadSeal(key: Uint8Array, nonce: Uint8Array, plaintext: Uint8Array, aad: Uint8Array): Awaitable<Uint8Array>;
  aeadOpen(
    key: Uint8Array,
    nonce: Uint8Array,
    ciphertext: Uint8Array,
    aad: Uint8Array,
  ): Awaitable<Uint8Array>;

  /** Lowercase hex, padded base64 or unpadded base64url. */
  toText(bytes: Uint8Array, encoding: Encoding): string;
  /** The inverse of `toText`. Any other spelling gives undefined. */
  fromText(text: string, encoding: Encoding): Uint8Array | undefined;
}

type Awaitable<T> = T | Promise<T>;
