import { createHmac, hkdfSync } from "node:crypto";

// Occam's derivation, `occam-canary-v1`.

const PROTOCOL = "occam-canary-v1";

export function isSessionId(text: string): boolean {
  return /^[A-Za-z0-9._-]{1,128}$/.test(text);
}

export function bucketAt(timeMs: number, bucketSeconds: number): number {
  return Math.floor(timeMs / (bucketSeconds * 1000));
}

/** HMAC-SHA256 under the secret's subkey of this name. */
export function keyedHash(secret: Uint8Array, info: string): (message: Uint8Array | string) => Buffer {
  const subkey = new Uint8Array(hkdfSync("sha256", secret, "", info, 32));
  return (message) => createHmac("sha256", subkey).update(message).digest();
}

export type SentinelOf = (sessionId: string, bucket: number) => string;

/**
 * What a session's page shows during a bucket.
 *
 * @example
 * createSentinels(secret, 32)("session-1", bucketAt(Date.now(), 300));
 */
export function createSentinels(secret: Uint8Array, sentinelBytes: number): SentinelOf {
  const mac = keyedHash(secret, `${PROTOCOL}/sentinel-mac`);
  const label = Buffer.from(`${PROTOCOL}\0`);
  return (sessionId, bucket) => {
    const id = Buffer.from(sessionId);
    const numbers = Buffer.alloc(12);
    numbers.writeBigInt64BE(BigInt(bucket));
    numbers.writeUInt32BE(id.length, 8);
    return mac(Buffer.concat([label, numbers, id])).toString("base64url", 0, sentinelBytes);
  };
}

/** Tells clients apart without naming them. */
export function createClientDigests(secret: Uint8Array): (address: string | undefined) => string {
  const mac = keyedHash(secret, `${PROTOCOL}/identifier-pepper`);
  return (address) => (address ? `h1:${mac(address).toString("hex", 0, 8)}` : "none");
}
