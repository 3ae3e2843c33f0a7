import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { parseToken, tokenReferences } from "../identity/token.ts";
import { keyedHash } from "./sentinel.ts";

// A page is fetched without a token, yet its receipt must go under the token that asked for the page,
// also after a restart. So the store keeps that token sealed, and the URL holds the key that finds and
// opens it. The store never has the key, and without the token nobody can work it out.

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Without a notary, every caller's token is the empty one. */
interface PageKeys {
  /** The last part of the URL of this token's page. Another token's page of the same id has another. */
  keyOf(token: string, sessionId: string): string;
  /** Under which the store keeps the session. */
  locatorOf(key: string, sessionId: string): string;
  /** Whose allowance a token draws on. An ES256 token shares it with the twin that anyone can make of it. */
  holderOf(token: string): string;
  seal(token: string, key: string): string;
  open(sealed: string, key: string): string;
}

export function createPageKeys(secret: Uint8Array): PageKeys {
  const mac = keyedHash(secret, "sello-canary-v1/page-keys");
  const derive = (...parts: string[]): Buffer => mac(JSON.stringify(parts));
  const name = (...parts: string[]): string => derive(...parts).toString("hex", 0, 16);
  return {
    keyOf: (token, sessionId) => name("key", token, sessionId),
    locatorOf: (key, sessionId) => name("locator", key, sessionId),
    holderOf(token) {
      const references = token ? tokenReferences(parseToken(token)) : [];
      return name("holder", ...references.map((bytes) => Buffer.from(bytes).toString("hex")).sort());
    },
    seal(token, key) {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv(CIPHER, derive("seal", key), nonce);
      const text = Buffer.concat([cipher.update(token), cipher.final()]);
      return Buffer.concat([nonce, text, cipher.getAuthTag()]).toString("base64url");
    },
    open(sealed, key) {
      const bytes = Buffer.from(sealed, "base64url");
      const cipher = createDecipheriv(CIPHER, derive("seal", key), bytes.subarray(0, NONCE_BYTES));
      cipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([
        cipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
        cipher.final(),
      ]).toString();
    },
  };
}
