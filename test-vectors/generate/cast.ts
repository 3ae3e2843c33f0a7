import { createHash } from "node:crypto";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { type SigningKey, signingKey } from "../../src/crypto/signing-key.ts";

// Everyone who appears in the vectors. Each secret is the hash of a public phrase.

export function hash(...parts: (Uint8Array | string)[]): Uint8Array {
  return new Uint8Array(parts.reduce((state, part) => state.update(part), createHash("sha256")).digest());
}

export const secretOf = (name: string): Uint8Array => hash(`sello test vector key: ${name}`);
export const keyOf = (name: string): SigningKey => signingKey(name, secretOf(name));

export const hex = (bytes: Uint8Array | string): string => Buffer.from(bytes).toString("hex");
export const unhex = (text: string): Uint8Array => new Uint8Array(Buffer.from(text, "hex"));
export const base64 = (...parts: Uint8Array[]): string => Buffer.concat(parts).toString("base64");
export const base64url = (bytes: Uint8Array | string): string => Buffer.from(bytes).toString("base64url");
export const join = (...parts: Uint8Array[]): Uint8Array => new Uint8Array(Buffer.concat(parts));
export const zeros = (length: number): Uint8Array => new Uint8Array(length);

export function flipLastBit(bytes: Uint8Array): Uint8Array {
  return bytes.map((byte, i) => (i === bytes.length - 1 ? byte ^ 1 : byte));
}

export const SERVICE = "payments.example/mcp";
export const LOG_URL = "https://log.example/api";
/** 2026-06-01T12:00:00Z. */
export const NOON = 1_780_315_200_000;

export const owner = x25519KeyPair(secretOf("owner"));
export const serviceKey = keyOf("payments-1");
export const issuerKey = keyOf("issuer");

export const CLAIMS = { jti: "dGVzdCB2ZWN0b3IgMDAwMQ", owner_hpke_pk: base64url(owner.publicKey) };

export function tokenOf(claims: unknown, alg = "EdDSA", sign = issuerKey.sign): string {
  const signed = `${base64url(JSON.stringify({ alg }))}.${base64url(JSON.stringify(claims))}`;
  return `${signed}.${base64url(sign(new TextEncoder().encode(signed)))}`;
}

export const TOKEN = tokenOf({ ...CLAIMS, sello_logs: [LOG_URL] });
export const REFERENCE = hash(TOKEN);
