import type { JWK } from "jose";
import { messageOf, SelloError } from "../error.ts";
import { isUrl, request } from "../io/request.ts";
import { MAX_JWKS_BYTES } from "../limits.ts";
import { requireSafeEndpoint } from "../tlog/endpoint.ts";
import { readPublicKeyFile } from "./key-file.ts";

const REFRESH_MS = 5 * 60_000;
/** How long the last good keys serve while their source is failing. */
const MAX_AGE_MS = 60 * 60_000;
/** The least time between two readings, so that made-up `kid`s cannot flood the issuer. */
const COOLDOWN_MS = 1000;
const MAX_BACKOFF_MS = 60_000;
const TIMEOUT_MS = 5000;
/** `jose` verifies nothing under a shorter modulus. */
const MIN_RSA_BYTES = 256;

/** A JWKS URL, a file that holds a JWKS, a JWK or a PEM key, or the keys themselves. */
export type IssuerKeysLocation = string | JWK | { keys: JWK[] };

/** One issuer's public keys, kept current as it rotates them. */
export interface IssuerKeys {
  /** The same array for as long as the keys are the same. Throws `issuer-unavailable` if there are none to trust. */
  current(): Promise<readonly JWK[]>;
  /** Reads them again, unless that was tried too recently. For a token that no held key verifies. */
  refresh(): Promise<void>;
}

/** A file is read now, so that a mistake shows at start. A URL may be down now and serve later. */
export async function openIssuerKeys(
  location: IssuerKeysLocation,
  onError?: (error: SelloError) => void,
): Promise<IssuerKeys> {
  if (typeof location !== "string") {
    const keys = requireSome(publicKeys(location, "the issuer option"), "the issuer option");
    return { current: async () => keys, refresh: async () => {} };
  }
  if (isUrl(location)) requireSafeEndpoint(location);
  const load = async (): Promise<JWK[]> =>
    publicKeys(
      isUrl(location) ? await download(location) : await readPublicKeyFile(location, "issuer"),
      location,
    );

  let keys = isUrl(location) ? [] : requireSome(await load(), location);
  let readAt = keys.length > 0 ? Date.now() : 0;
  let notBefore = 0;
  let failures = 0;
  let failure: SelloError | undefined;
  let reading: Promise<void> | undefined;

  async function read(): Promise<void> {
    try {
      const loaded = await load();
      if (JSON.stringify(loaded) !== JSON.stringify(keys)) keys = loaded;
      readAt = Date.now();
      failures = 0;
    } catch (thrown) {
      failure = new SelloError("issuer-unavailable", `cannot get the issuer's keys: ${messageOf(thrown)}`);
      failures++;
      onError?.(failure);
    }
    notBefore = Date.now() + Math.min(COOLDOWN_MS * 2 ** failures, MAX_BACKOFF_MS);
    reading = undefined;
  }

  async function refresh(): Promise<void> {
    if (Date.now() >= notBefore) reading ??= read();
    await reading;
  }

  async function current(): Promise<readonly JWK[]> {
    const age = Date.now() - readAt;
    if (age <= REFRESH_MS) return keys;
    const refreshed = refresh();
    // Calls do not queue behind an issuer that is known to be failing, while its last keys still serve.
    if (failures === 0 || age > MAX_AGE_MS) await refreshed;
    if (failure && Date.now() - readAt > MAX_AGE_MS) throw failure;
    return keys;
  }

  return { current, refresh };
}

async function download(url: string): Promise<JWK> {
  const { status, body } = await request(url, { maxBytes: MAX_JWKS_BYTES, timeoutMs: TIMEOUT_MS });
  if (status !== 200) throw new Error(`${url} answered ${status}`);
  return JSON.parse(new TextDecoder().decode(body));
}

/** The signing keys, cut down to their public members. */
function publicKeys(json: JWK | { keys: JWK[] }, source: string): JWK[] {
  const { keys, kty } = { ...json } as JWK & { keys?: JWK[] };
  if (!Array.isArray(keys) && !kty) throw new SelloError("key-invalid", `${source} is not a JWKS or a JWK`);
  return (
    (Array.isArray(keys) ? keys : [json as JWK])
      .filter(isUsable)
      // `EdDSA` and `Ed25519` are two names for the one algorithm that such a key has.
      .map(({ kty, crv, x, y, n, e, kid, alg }) => ({
        kty,
        crv,
        x,
        y,
        n,
        e,
        kid,
        alg: kty === "RSA" ? alg : undefined,
      }))
  );
}

function isUsable(key: JWK | null): boolean {
  if (!key || key.use === "enc") return false;
  if (Array.isArray(key.key_ops) && !key.key_ops.some((use) => use === "verify" || use === "sign"))
    return false;
  if (key.kty === "RSA") return Buffer.byteLength(String(key.n), "base64url") >= MIN_RSA_BYTES;
  return (key.kty === "EC" && key.crv === "P-256") || (key.kty === "OKP" && key.crv === "Ed25519");
}

/** Only at start. Later, an issuer that lists no key has withdrawn them all. */
function requireSome(keys: JWK[], source: string): JWK[] {
  if (keys.length === 0)
    throw new SelloError(
      "key-invalid",
      `${source} holds no Ed25519, P-256 or RSA signing key (RSA needs 2,048 bits)`,
    );
  return keys;
}
