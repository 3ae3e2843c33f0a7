import { createHash, hash } from "node:crypto";
import { createRequire } from "node:module";
import type Sodium from "sodium-native";
import type { Provider } from "./provider.ts";
import { transientBytes } from "./transient.ts";

// `import` would first search all of its source for names, which costs each thread 30 ms.
const sodium: typeof Sodium = createRequire(import.meta.url)("sodium-native");

const BLOCK = 64;
const TAG = 16;

// Most inputs are a few dozen bytes, where allocating a Buffer costs more than the
// hash. They are joined in one scratch area, and the digest comes back as a string.
const scratch = new Uint8Array(1024);
const scratchBuffer = Buffer.from(scratch.buffer);
const prefixes = Array.from({ length: scratch.length + 1 }, (_, length) => scratch.subarray(0, length));

function sha256(...parts: Uint8Array[]): Uint8Array {
  return fromDigest(digestAfter(0, parts));
}

/** Hashes the first `start` bytes of the scratch area, and then the parts. */
function digestAfter(start: number, parts: Uint8Array[]): string {
  let length = start;
  for (const part of parts) length += part.length;
  const joined = prefixes[length];
  if (!joined) {
    const hasher = createHash("sha256").update(scratch.subarray(0, start));
    return parts.reduce((h, part) => h.update(part), hasher).digest("binary");
  }
  let offset = start;
  for (const part of parts) {
    scratch.set(part, offset);
    offset += part.length;
  }
  return hash("sha256", joined, "binary");
}

function fromDigest(digest: string): Uint8Array {
  const bytes = new Uint8Array(32);
  for (let i = 0; i < 32; i++) bytes[i] = digest.charCodeAt(i);
  return bytes;
}

/** RFC 2104. `createHmac` takes three times as long, and a receipt needs five or six of these. */
function hmacSha256(key: Uint8Array, ...parts: Uint8Array[]): Uint8Array {
  const short = key.length > BLOCK ? sha256(key) : key;
  for (let i = 0; i < BLOCK; i++) scratch[i] = (i < short.length ? (short[i] as number) : 0) ^ 0x36;
  const inner = digestAfter(BLOCK, parts);
  for (let i = 0; i < BLOCK; i++) scratch[i] = (scratch[i] as number) ^ 0x36 ^ 0x5c;
  for (let i = 0; i < 32; i++) scratch[BLOCK + i] = inner.charCodeAt(i);
  return fromDigest(digestAfter(BLOCK + 32, []));
}

/**
 * A short array lives on V8's heap, and handing it to libsodium would move it off at the cost
 * of a `malloc`. Short arguments and results pass through these fixed places instead.
 */
function slot(length: number): (bytes: Uint8Array) => Uint8Array {
  const place = new Uint8Array(new ArrayBuffer(length));
  return (bytes) => {
    if (bytes.length !== length) throw new RangeError(`expected ${length} bytes, not ${bytes.length}`);
    place.set(bytes);
    return place;
  };
}

const [secretArg, publicArg, signatureArg, nonceArg] = [slot(32), slot(32), slot(64), slot(12)];
const [result32, result64] = [new Uint8Array(new ArrayBuffer(32)), new Uint8Array(new ArrayBuffer(64))];

export const provider: Provider = {
  randomBytes(length) {
    const bytes = length === 32 ? result32 : new Uint8Array(length);
    sodium.randombytes_buf(bytes);
    return new Uint8Array(bytes);
  },
  sha256,
  sha256Text: (text) => fromDigest(hash("sha256", text, "binary")),
  hmacSha256,

  ed25519Signer(seed) {
    const publicKey = new Uint8Array(32);
    const secretKey = Buffer.alloc(64);
    sodium.crypto_sign_seed_keypair(publicKey, secretKey, seed);
    return {
      publicKey,
      sign(message) {
        sodium.crypto_sign_detached(result64, message, secretKey);
        return new Uint8Array(result64);
      },
    };
  },
  // The binding would ignore a 65th byte of signature.
  ed25519Verify: (publicKey, message, signature) =>
    publicKey.length === 32 &&
    signature.length === 64 &&
    sodium.crypto_sign_verify_detached(signatureArg(signature), message, publicArg(publicKey)),
  isEd25519PublicKey: (publicKey) =>
    publicKey.length === 32 && sodium.crypto_core_ed25519_is_valid_point(publicKey),

  x25519PublicKey(privateKey) {
    sodium.crypto_scalarmult_base(result32, secretArg(privateKey));
    return new Uint8Array(result32);
  },
  x25519(privateKey, publicKey) {
    sodium.crypto_scalarmult(result32, secretArg(privateKey), publicArg(publicKey));
    return new Uint8Array(result32);
  },

  aeadSeal(key, nonce, plaintext, aad) {
    const sealed = transientBytes(plaintext.length + TAG);
    sodium.crypto_aead_chacha20poly1305_ietf_encrypt(
      sealed,
      plaintext,
      aad,
      null,
      nonceArg(nonce),
      secretArg(key),
    );
    return sealed;
  },
  aeadOpen(key, nonce, ciphertext, aad) {
    if (ciphertext.length < TAG) throw new RangeError("the ciphertext is shorter than its tag");
    const opened = transientBytes(ciphertext.length - TAG);
    sodium.crypto_aead_chacha20poly1305_ietf_decrypt(
      opened,
      null,
      ciphertext,
      aad,
      nonceArg(nonce),
      secretArg(key),
    );
    return opened;
  },

  toText(bytes, encoding) {
    if (bytes.length > scratch.length) return Buffer.from(bytes).toString(encoding);
    scratch.set(bytes);
    return scratchBuffer.toString(encoding, 0, bytes.length);
  },
  fromText(text, encoding) {
    const bytes = Buffer.from(text, encoding);
    if (bytes.toString(encoding) !== text) return undefined;
    return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  },
};
