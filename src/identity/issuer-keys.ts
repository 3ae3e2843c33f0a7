import type { JWK } from "jose";
import { messageOf, SelloError } from "../error.ts";
import { isUrl, request } from "../io/request.ts";
import { MAX_JWKS_BYTES } from "../limits.ts";
import { requireSafeEndpoint } from "../tlog/endpoint.ts";
import { readKeyFile } from "./key-file.ts";

const REFRESH_MS = 5 * 60_000;
/** How long the last good keys serve while their source is failing. */
const MAX_AGE_MS = 60 * 60_000;
/** The least time between two readings, so that made-up `kid`s cannot flood the issuer. */
const COOLDOWN_MS = 1000;
const MAX_BACKOFF_MS = 60_000;
const TIMEOUT_MS = 5000;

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
export async function openIssuerKeys(location: IssuerKeysLocation): Promise<IssuerKeys> {
  if (typeof location !== "string") {
    const keys = publicKeys(location, "the issuer option");
    return { current: async () => keys, refresh: async () => {} };
  }
  if (isUrl(location)) requireSafeEndpoint(location);
  const load = async (): Promise<JWK[]> =>
    publicKeys(isUrl(location) ? await download(location) : await readKeyFile(location, "issuer"), location);

  let keys = isUrl(location) ? [] : await load();
  let readAt = keys.length > 0 ? Date.now() : 0;
  let notBefore = 0;
  let failures = 0;
  let failure: unknown;
  let reading: Promise<void> | undefined;

  async function read(): Promise<void> {
    try {
      const loaded = await load();
      if (JSON.stringify(loaded) !== JSON.stringify(keys)) keys = loaded;
      readAt = Date.now();
      failures = 0;
    } catch (thrown) {
      failure = thrown;
      failures++;
    }
    notBefore = Date.now() + Math.min(COOLDOWN_MS * 2 ** failures, MAX_BACKOFF_MS);
    reading = undefined;
  }

  async function refresh(): Promise<void> {
    if (Date.now() >= notBefore) reading ??= read();
    await reading;
  }

  async function current(): Promise<readonly JWK[]> {
    if (Date.now() - readAt > REFRESH_MS) await refresh();
    if (Date.now() - readAt <= MAX_AGE_MS) return keys;
    throw new SelloError("issuer-unavailable", `cannot get the issuer's keys: ${messageOf(failure)}`);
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
  const listed: JWK[] = "keys" in json && Array.isArray(json.keys) ? json.keys : [json as JWK];
  const keys = listed
    .filter(
      (key) => key?.use !== "enc" && (key?.kty === "RSA" || key?.crv === "P-256" || key?.crv === "Ed25519"),
    )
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
    }));
  if (keys.length === 0)
    throw new SelloError("key-invalid", `${source} holds no Ed25519, P-256 or RSA signing key`);
  return keys;
}
