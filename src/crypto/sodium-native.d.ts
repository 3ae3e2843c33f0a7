/** The calls that we make. The package ships no types, and those published apart lack some of these. */
declare module "sodium-native" {
  type Bytes = Uint8Array;
  const sodium: {
    randombytes_buf(out: Bytes): void;
    crypto_sign_seed_keypair(publicKey: Bytes, secretKey: Bytes, seed: Bytes): void;
    crypto_sign_detached(out: Bytes, message: Bytes, secretKey: Bytes): void;
    crypto_sign_verify_detached(signature: Bytes, message: Bytes, publicKey: Bytes): boolean;
    crypto_core_ed25519_is_valid_point(point: Bytes): boolean;
    crypto_scalarmult_base(out: Bytes, scalar: Bytes): void;
    crypto_scalarmult(out: Bytes, scalar: Bytes, point: Bytes): void;
    crypto_aead_chacha20poly1305_ietf_encrypt(
      out: Bytes,
      plaintext: Bytes,
      aad: Bytes,
      unused: null,
      nonce: Bytes,
      key: Bytes,
    ): number;
    crypto_aead_chacha20poly1305_ietf_decrypt(
      out: Bytes,
      unused: null,
      ciphertext: Bytes,
      aad: Bytes,
      nonce: Bytes,
      key: Bytes,
    ): number;
  };
  export default sodium;
}
