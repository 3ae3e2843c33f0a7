import { base64url, compactVerify, type JWK } from "jose";
import { LRUCache } from "lru-cache";
import { ed25519Verify } from "../crypto/primitives.ts";
import { expected, SelloError } from "../error.ts";
import { type IssuerKeys, type IssuerKeysLocation, openIssuerKeys } from "./issuer-keys.ts";
import { type Claims, type ParsedToken, parseToken, tokenReference } from "./token.ts";

/** Each accepted algorithm, and the type of key that it needs. */
const KEY_TYPES = new Map<unknown, string>([
  ["EdDSA", "OKP"],
  ["Ed25519", "OKP"],
  ["ES256", "EC"],
  ["RS256", "RSA"],
  ["PS256", "RSA"],
]);
const CACHE_BYTES = 8 * 1024 * 1024;
/** Allowed on `nbf` only, for an issuer whose clock runs ahead. Expiry is exact. */
const NOT_BEFORE_SKEW_MS = 30_000;

export interface Issuer {
  keys: IssuerKeysLocation;
  /** If set, a token signed by these keys must have this `iss`. */
  iss?: string;
}

/** A token that a trusted issuer signed. Whether it may be used now is `checkTokenUse`'s question. */
export interface AuthenticToken {
  reference: Uint8Array;
  claims: Claims;
}

/** Gives the same object for the same token while it is cached, so callers can key a WeakMap on it. */
export type TokenVerifier = (token: string) => Promise<AuthenticToken>;

interface Verdict {
  token: AuthenticToken;
  /** The keys that vouched for it. Once the issuer's keys are others, it is checked again. */
  source: IssuerKeys;
  keys: readonly JWK[];
}

/** @param onError Told when an issuer's keys cannot be read again. */
export async function createTokenVerifier(
  issuers: readonly Issuer[],
  onError?: (error: SelloError) => void,
): Promise<TokenVerifier> {
  const sources = await Promise.all(
    issuers.map(async ({ keys, iss }) => ({ source: await openIssuerKeys(keys, onError), iss })),
  );
  const verdicts = new LRUCache<string, Verdict>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (_, text) => 2 * text.length,
  });

  async function search(parsed: ParsedToken): Promise<Verdict | SelloError> {
    let refusal: SelloError | undefined;
    for (const { source, iss } of sources) {
      const keys = await source.current().catch(expected);
      if (keys instanceof SelloError) refusal = keys;
      else if ((await isSignedByAny(parsed, keys)) && (iss === undefined || parsed.claims.iss === iss)) {
        return { token: { reference: tokenReference(parsed.text), claims: parsed.claims }, source, keys };
      }
    }
    return refusal ?? new SelloError("token-signature-invalid", "no trusted issuer signed the token");
  }

  return async (text) => {
    const known = verdicts.get(text);
    if (known && (await known.source.current().catch(expected)) === known.keys) return known.token;

    const parsed = parseToken(text);
    if (!KEY_TYPES.has(parsed.header.alg)) {
      throw new SelloError(
        "token-algorithm-unsupported",
        "a token must be signed with EdDSA, ES256, RS256 or PS256",
      );
    }
    let verdict = await search(parsed);
    if (verdict instanceof SelloError) {
      await Promise.all(sources.map(({ source }) => source.refresh()));
      verdict = await search(parsed);
    }
    if (verdict instanceof SelloError) throw verdict;
    // Calls that arrived together with a new token all get the first one's object.
    verdict.token = verdicts.get(text)?.token ?? verdict.token;
    verdicts.set(text, verdict);
    return verdict.token;
  };
}

/** Throws unless the token is in date and, if it names an audience, names one of these. */
export function checkTokenUse(
  { exp, nbf, aud }: Claims,
  audiences: readonly string[],
  now = Date.now(),
): void {
  if (exp !== undefined && !(typeof exp === "number" && now < exp * 1000)) {
    throw new SelloError("token-expired", "the token has expired");
  }
  if (nbf !== undefined && !(typeof nbf === "number" && now + NOT_BEFORE_SKEW_MS >= nbf * 1000)) {
    throw new SelloError("token-not-yet-valid", "the token is not valid yet");
  }
  if (aud !== undefined && ![aud].flat().some((named) => audiences.includes(named as string))) {
    throw new SelloError("token-audience", `the token's audience is not ${audiences.join(" or ")}`);
  }
}

async function isSignedByAny(token: ParsedToken, keys: readonly JWK[]): Promise<boolean> {
  const { header, signature } = token;
  for (const key of keys) {
    const fits = key.kty === KEY_TYPES.get(header.alg) && (key.alg ?? header.alg) === header.alg;
    if (!fits || (key.kid !== undefined && header.kid !== undefined && key.kid !== header.kid)) continue;
    if (!(await isSignedBy(token, key))) continue;
    // An RSA signature also verifies without its leading zero bytes, which is a second spelling.
    if (key.n !== undefined && signature.length !== modulusBytes(key.n)) {
      throw new SelloError("token-respelled", "the token's signature is not as long as the issuer's modulus");
    }
    return true;
  }
  return false;
}

/** WebCrypto's trip to another thread takes four times as long as libsodium's check. */
function isSignedBy({ text, header, signature }: ParsedToken, key: JWK): boolean | Promise<boolean> {
  if (key.kty === "OKP" && header.crit === undefined) {
    const signed = Buffer.from(text.slice(0, text.lastIndexOf(".")));
    return ed25519Verify(Buffer.from(String(key.x), "base64url"), signed, signature);
  }
  return compactVerify(text, key).then(Boolean, () => false);
}

function modulusBytes(n: string): number {
  const bytes = base64url.decode(n);
  return bytes.length - bytes.findIndex(Boolean);
}
