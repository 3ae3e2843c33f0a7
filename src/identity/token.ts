import { concat, fromText, toHex, toText, utf8 } from "../crypto/bytes.ts";
import { isX25519PublicKey, randomBytes, sha256Text } from "../crypto/primitives.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { isObject } from "../json.ts";
import { MAX_RECIPIENTS, MAX_TOKEN_BYTES } from "../limits.ts";
import { requireCanonicalLogUrl } from "../receipt/log-url.ts";
import { heartbeatsClaim } from "./heartbeat-claim.ts";

const P256_ORDER = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;

export type Claims = Record<string, unknown>;

/** A compact JWS in its one spelling. Nothing in it has been verified. */
export interface ParsedToken {
  text: string;
  header: Claims;
  claims: Claims;
  signature: Uint8Array;
}

/** A token as someone pastes or sends it, without the space or `Bearer ` around it. */
export function bareToken(text: string): string {
  return text.trim().replace(/^(?:authorization:\s*)?bearer\s+/i, "");
}

/**
 * Splits a token, and refuses any spelling but the canonical one. Receipts are filed under the
 * hash of the token's bytes, so a second spelling that verified would let an agent hide them.
 */
export function parseToken(text: string): ParsedToken {
  if (text.length > MAX_TOKEN_BYTES)
    throw new SelloError("token-too-large", `a token may have at most ${MAX_TOKEN_BYTES} bytes`);
  const segments = text.split(".");
  if (segments.length !== 3)
    throw new SelloError("token-malformed", "the token is not a JWS: three parts with dots between");
  const [header, claims, signature] = segments.map((segment) => fromText(segment, "base64url"));
  if (!header || !claims || !signature) {
    throw new SelloError(
      "token-respelled",
      "the token is not in canonical base64url; use it exactly as it was issued",
    );
  }
  return { text, header: jsonObject(header, "header"), claims: jsonObject(claims, "payload"), signature };
}

export function tokenReference(token: string): Uint8Array {
  return sha256Text(token);
}

/**
 * Every reference under which a token's receipts can be filed, its own first. Anyone can turn
 * an ES256 signature (r, s) into the equally valid (r, n - s), and honest issuers produce both.
 */
export function tokenReferences({ text, header, signature }: ParsedToken): Uint8Array[] {
  if (header.alg !== "ES256" || signature.length !== 64) return [tokenReference(text)];
  const s = BigInt(`0x${toHex(signature.subarray(32))}`) % P256_ORDER;
  const negated = fromText((P256_ORDER - s).toString(16).padStart(64, "0"), "hex") as Uint8Array;
  const twin =
    text.slice(0, text.lastIndexOf(".") + 1) +
    toText(concat(signature.subarray(0, 32), negated), "base64url");
  return [tokenReference(text), tokenReference(twin)];
}

/** The key to which receipts are sealed. It can be believed only of verified claims. */
export function ownerKeyClaim({ owner_hpke_pk: claim }: Claims): Uint8Array {
  if (claim === undefined) throw new SelloError("owner-key-missing", "the token has no owner_hpke_pk claim");
  const key = x25519Key(claim);
  if (key) return key;
  throw new SelloError(
    "owner-key-invalid",
    "the token's owner_hpke_pk is not an X25519 public key in 43 characters of base64url",
  );
}

/** The further keys that can read the token's receipts. */
export function recipientsClaim({ sello_recipients: claim = [] }: Claims): Uint8Array[] {
  if (Array.isArray(claim) && claim.length <= MAX_RECIPIENTS) {
    const keys = [...new Set(claim)].map(x25519Key);
    if (keys.every((key) => key !== undefined)) return keys;
  }
  throw new SelloError(
    "token-recipients-invalid",
    `the token's sello_recipients is not a list of at most ${MAX_RECIPIENTS} X25519 public keys in base64url`,
  );
}

function x25519Key(claim: unknown): Uint8Array | undefined {
  const key = typeof claim === "string" && fromText(claim, "base64url");
  return key && isX25519PublicKey(key) ? new Uint8Array(key) : undefined;
}

/** The logs that the token names. None leaves the choice to the service. */
export function logsClaim({ sello_logs: claim = [] }: Claims): string[] {
  if (Array.isArray(claim) && claim.every((url) => typeof url === "string"))
    return claim.map(requireCanonicalLogUrl);
  throw new SelloError("token-logs-invalid", "the token's sello_logs is not a list of URLs");
}

export interface TokenRequest {
  issuerKey: SigningKey;
  /** The owner's X25519 public key. */
  ownerKey: Uint8Array;
  /** Further X25519 public keys that can read every receipt, such as a regulator's. */
  recipients?: readonly Uint8Array[];
  logs?: readonly string[];
  /** The services that must make a heartbeat every `interval` seconds while the token lasts. */
  heartbeats?: { anchors: readonly string[]; interval: number };
  /** An hour by default. */
  lifetimeSeconds?: number;
  /** Such as `iss`, `sub` and `aud`. */
  claims?: Claims;
}

/**
 * An EdDSA token that binds the owner's key. Its random `jti` makes its reference unguessable.
 *
 * @example
 * const token = issueToken({ issuerKey, ownerKey, logs: ["https://log.example/api"], claims: { sub: "agent-7" } });
 */
export function issueToken({
  issuerKey,
  ownerKey,
  recipients = [],
  logs = [],
  heartbeats,
  lifetimeSeconds = 3600,
  claims,
}: TokenRequest): string {
  const iat = Math.floor(Date.now() / 1000);
  const sello_recipients = recipients.map((key) => toText(key, "base64url"));
  recipientsClaim({ sello_recipients });
  const signed = [
    { alg: "EdDSA", typ: "JWT", kid: issuerKey.kid },
    {
      iat,
      exp: iat + lifetimeSeconds,
      ...claims,
      jti: toText(randomBytes(16), "base64url"),
      owner_hpke_pk: toText(ownerKey, "base64url"),
      ...(recipients.length > 0 && { sello_recipients }),
      ...(logs.length > 0 && { sello_logs: logs.map(requireCanonicalLogUrl) }),
      ...(heartbeats && { sello_heartbeats: heartbeats }),
    },
  ]
    .map((part) => toText(utf8(JSON.stringify(part)), "base64url"))
    .join(".");
  // Parsing holds it to the size that services accept.
  const token = parseToken(`${signed}.${toText(issuerKey.sign(utf8(signed)), "base64url")}`);
  if (heartbeats) heartbeatsClaim(token.claims);
  return token.text;
}

const decoder = new TextDecoder("utf-8", { fatal: true });

function jsonObject(bytes: Uint8Array, part: string): Claims {
  try {
    const value = JSON.parse(decoder.decode(bytes));
    if (isObject(value)) return value;
  } catch {
    // The parser's own message would quote the token.
  }
  throw new SelloError("token-malformed", `the token's ${part} is not a JSON object`);
}
