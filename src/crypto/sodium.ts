import { createHash, hash } from "node:crypto";
import sodium from "sodium-native";
import type { Provider } from "./provider.ts";

const BLOCK = 64;
const TAG = 16;

// Most inputs are a few dozen bytes, where allocating a Buffer costs more than the
// hash. They are joined in one scratch area, and the digest comes back as a string.
const scratch = new Uint8Array(512);
const prefixes = Array.from({ length: scratch.length + 1 }, (_, length) => scratch.subarray(0, length));

function sha256(...parts: Uint8Array[]): Uint8Array {
  let length = 0;
  for (const part of parts) length += part.length;
  const joined = prefixes[length];
  if (!joined)
    return fromDigest(parts.reduce((h, part) => h.update(part), createHash("sha256")).digest("binary"));
  let offset = 0;
  for (const part of parts) {
    scratch.set(part, offset);
    offset += part.length;
  }
  return fromDigest(hash("sha256", joined, "binary"));
}

function fromDigest(digest: string): Uint8Array {
  const bytes = new Uint8Array(32);
  for (let i = 0; i < 32; i++) bytes[i] = digest.charCodeAt(i);
  return bytes;
}

function padded(key: Uint8Array, pad: number): Uint8Array {
  const block = new Uint8Array(BLOCK).fill(pad);
  for (let i = 0; i < key.length; i++) block[i] = (key[i] as number) ^ pad;
  return block;
}

// Secrets come back through one array, never through Buffer's shared pool.
const point = Buffer.alloc(32);

export const provider: Provider = {
  randomBytes(length) {
    const bytes = new Uint8Array(length);
    sodium.randombytes_buf(bytes);
    return bytes;
  },
  sha256,
  sha256Text: (text) => fromDigest(hash("sha256", text, "binary")),
  // RFC 2104. `createHmac` takes three times as long, and a receipt needs ten of these.
  hmacSha256(key, ...parts) {
    const short = key.length > BLOCK ? sha256(key) : key;
    return sha256(padded(short, 0x5c), sha256(padded(short, 0x36), ...parts));
  },

  ed25519Signer(seed) {
    const publicKey = new Uint8Array(32);
    const secretKey = Buffer.alloc(64);
    sodium.crypto_sign_seed_keypair(publicKey, secretKey, seed);
    return {
      publicKey,
      sign(message) {
        const signature = Buffer.allocUnsafe(64);
        sodium.crypto_sign_detached(signature, message, secretKey);
        return new Uint8Array(signature);
      },
    };
  },
  // The binding would ignore a 65th byte of signature.
  ed25519Verify: (publicKey, message, signature) =>
    publicKey.length === 32 &&
    signature.length === 64 &&
    sodium.crypto_sign_verify_detached(signature, message, publicKey),
  isEd25519PublicKey: (publicKey) =>
    publicKey.length === 32 && sodium.crypto_core_ed25519_is_valid_point(publicKey),

  x25519PublicKey(privateKey) {
    sodium.crypto_scalarmult_base(point, privateKey);
    return new Uint8Array(point);
  },
  x25519(privateKey, publicKey) {
    sodium.crypto_scalarmult(point, privateKey, publicKey);
    return new Uint8Array(point);
  },

  aeadSeal(key, nonce, plaintext, aad) {
    const sealed = Buffer.allocUnsafe(plaintext.length + TAG);
    sodium.crypto_aead_chacha20poly1305_ietf_encrypt(sealed, plaintext, aad, null, nonce, key);
    return sealed;
  },
  aeadOpen(key, nonce, ciphertext, aad) {
    const opened = new Uint8Array(ciphertext.length - TAG);
    sodium.crypto_aead_chacha20poly1305_ietf_decrypt(opened, null, ciphertext, aad, nonce, key);
    return opened;
  },

  toText: (bytes, encoding) => Buffer.from(bytes).toString(encoding),
  fromText(text, encoding) {
    const bytes = Buffer.from(text, encoding);
    if (bytes.toString(encoding) !== text) return undefined;
    return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  },
};
