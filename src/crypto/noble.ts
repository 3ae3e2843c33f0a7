import { Chacha20Poly1305 } from "@hpke/chacha20poly1305";
import { ed25519, x25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, equalBytes } from "@noble/curves/utils.js";
import { hmac } from "@noble/hashes/hmac.js";
import { sha256, sha512 } from "@noble/hashes/sha2.js";
import { concatBytes, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { base64, base64urlnopad, hex } from "@scure/base";
import type { Provider } from "./provider.ts";

const { Point } = ed25519;
const chacha = new Chacha20Poly1305();
const coders = { hex, base64, base64url: base64urlnopad };

/** The point that the bytes canonically encode, unless its order is small. */
function largeOrderPoint(bytes: Uint8Array): InstanceType<typeof Point> | undefined {
  try {
    const point = Point.fromBytes(bytes, false);
    return point.isSmallOrder() ? undefined : point;
  } catch {
    return undefined;
  }
}

/** noble's own `verify` multiplies by the cofactor, and so accepts signatures that libsodium refuses. */
function ed25519Verify(publicKey: Uint8Array, message: Uint8Array, signature: Uint8Array): boolean {
  if (signature.length !== 64) return false;
  const r = signature.subarray(0, 32);
  const s = bytesToNumberLE(signature.subarray(32));
  const key = largeOrderPoint(publicKey);
  if (!key || !largeOrderPoint(r) || s >= Point.Fn.ORDER) return false;
  const challenge = Point.Fn.create(bytesToNumberLE(sha512(concatBytes(r, publicKey, message))));
  return equalBytes(Point.BASE.multiplyUnsafe(s).subtract(key.multiplyUnsafe(challenge)).toBytes(), r);
}

export const provider: Provider = {
  randomBytes,
  sha256: (...parts) => sha256(concatBytes(...parts)),
  sha256Text: (text) => sha256(utf8ToBytes(text)),
  hmacSha256: (key, ...parts) => hmac(sha256, key, concatBytes(...parts)),

  ed25519Signer: (seed) => ({
    publicKey: ed25519.getPublicKey(seed),
    sign: (message) => ed25519.sign(message, seed),
  }),
  ed25519Verify,
  isEd25519PublicKey: (publicKey) => largeOrderPoint(publicKey)?.isTorsionFree() ?? false,

  x25519PublicKey: (privateKey) => x25519.getPublicKey(privateKey),
  x25519: (privateKey, publicKey) => x25519.getSharedSecret(privateKey, publicKey),

  aeadSeal: async (key, nonce, plaintext, aad) =>
    new Uint8Array(await chacha.createEncryptionContext(key).seal(nonce, plaintext, aad)),
  aeadOpen: async (key, nonce, ciphertext, aad) =>
    new Uint8Array(await chacha.createEncryptionContext(key).open(nonce, ciphertext, aad)),

  toText: (bytes, encoding) => coders[encoding].encode(bytes),
  fromText(text, encoding) {
    try {
      const bytes = coders[encoding].decode(text);
      return coders[encoding].encode(bytes) === text ? bytes : undefined;
    } catch {
      return undefined;
    }
  },
};
