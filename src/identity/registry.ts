import { equalBytes, fromText, toHex, utf8 } from "../crypto/bytes.ts";
import { ed25519Verify, isEd25519PublicKey } from "../crypto/primitives.ts";
import { SelloError } from "../error.ts";
import { isObject, repeatedName } from "../json.ts";
import type { Signer } from "../receipt/seal.ts";
import { parseTimestamp } from "../receipt/timestamp.ts";

/** Which service each key belongs to. Both maps are keyed by `kid`, in lowercase hex. */
export interface Registry {
  signers: ReadonlyMap<string, Signer>;
  /** From when, in Unix milliseconds, a key no longer counts. */
  revoked: ReadonlyMap<string, number>;
}

/** A registry as it is published: the JSON file, and the text of its `.sig`. */
export interface SignedRegistry {
  bytes: Uint8Array;
  signature: string;
}

export const EMPTY_REGISTRY: Registry = { signers: new Map(), revoked: new Map() };

/**
 * Reads a registry that one of the trust roots signed. A bad signature voids all of it.
 *
 * @param source What to call it in an error, such as its file's name.
 */
export function verifyRegistry(
  { bytes, signature }: SignedRegistry,
  roots: readonly Uint8Array[],
  source = "the registry",
): Registry {
  const decoded = fromText(signature.trim(), "base64url");
  if (decoded?.length !== 64) {
    throw new SelloError(
      "registry-signature-invalid",
      `the signature of ${source} is not 64 bytes of unpadded base64url`,
    );
  }
  if (!roots.some((root) => ed25519Verify(root, bytes, decoded))) {
    throw new SelloError(
      "registry-signature-invalid",
      `no trusted root signed ${source}; the signature covers its exact bytes, so any edit voids it, even new line endings or a byte order mark`,
    );
  }
  return parseRegistry(bytes, source);
}

/** Reads a registry's JSON, with no claim about who wrote it. */
export function parseRegistry(bytes: Uint8Array, source: string): Registry {
  const invalid = (problem: string): SelloError => new SelloError("registry-invalid", `${source} ${problem}`);
  const byKid = (table: unknown): [string, Record<string, unknown>][] => {
    if (!isObject(table)) throw invalid("is not a JSON object of keys");
    return Object.entries(table).map(([kid, entry]) => {
      if (fromText(kid, "hex")?.length && isObject(entry)) return [kid, entry];
      throw invalid(`has an entry ${JSON.stringify(kid)} that is not an object under a kid in lowercase hex`);
    });
  };
  const json = parseJson(bytes, invalid);
  if (!isObject(json)) throw invalid("is not a JSON object");
  const { revoked = {}, ...signers } = json;
  return {
    signers: new Map(
      byKid(signers).map(([kid, { service_identifier: service, public_key_ed25519: encoded }]) => {
        const publicKey = typeof encoded === "string" && fromText(encoded, "base64url")?.slice();
        if (typeof service !== "string" || service === "")
          throw invalid(`gives ${kid} no service_identifier`);
        if (!publicKey || !isEd25519PublicKey(publicKey))
          throw invalid(`gives ${kid} no valid public_key_ed25519`);
        return [kid, { service, publicKey }];
      }),
    ),
    revoked: new Map(
      byKid(revoked).map(([kid, { revoked_at: text }]) => {
        const time = typeof text === "string" ? parseTimestamp(text) : undefined;
        if (time === undefined)
          throw invalid(`gives ${kid} no revoked_at in RFC 3339 UTC, such as 2027-01-31T09:30:00Z`);
        return [kid, time];
      }),
    ),
  };
}

/** Everything that the registries say. Of two revocations the earlier wins; two meanings for one `kid` are an error. */
export function mergeRegistries(registries: readonly Registry[]): Registry {
  const signers = new Map<string, Signer>();
  const revoked = new Map<string, number>();
  for (const registry of registries) {
    for (const [kid, signer] of registry.signers) {
      const other = signers.get(kid) ?? signer;
      if (other.service !== signer.service || !equalBytes(other.publicKey, signer.publicKey)) {
        throw new SelloError(
          "registry-conflict",
          `the kid ${describeKid(kid)} would stand for two different keys or services`,
        );
      }
      signers.set(kid, signer);
    }
    for (const [kid, time] of registry.revoked) revoked.set(kid, Math.min(time, revoked.get(kid) ?? time));
  }
  return { signers, revoked };
}

/** The registry with one more key. Rotation is this: the old key stays, for the receipts that it signed. */
export function withKey(
  registry: Registry,
  service: string,
  key: { kid: string; publicKey: Uint8Array },
): Registry {
  const signers = new Map([[kidHex(key.kid), { service, publicKey: key.publicKey }]]);
  return mergeRegistries([registry, { ...EMPTY_REGISTRY, signers }]);
}

/** The service behind a `kid` in hex, revoked or not. */
export function resolveSigner(registry: Registry, kid: string): Signer {
  const signer = registry.signers.get(kid);
  if (!signer) throw new SelloError("kid-unknown", `the key ${describeKid(kid)} is not in the registry`);
  return signer;
}

/** A JWK's `kid` as the registry spells it. */
export function kidHex(kid: string): string {
  return toHex(utf8(kid));
}

/** A hex `kid` as people know it: its text, if it is short and plain. */
export function describeKid(kid: string): string {
  const text = new TextDecoder().decode(fromText(kid, "hex"));
  return /^[!-~]{1,80}$/.test(text) ? text : kid.slice(0, 160);
}

function parseJson(bytes: Uint8Array, invalid: (problem: string) => SelloError): unknown {
  let text: string;
  let json: unknown;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    json = JSON.parse(text);
  } catch {
    throw invalid("is not JSON in UTF-8");
  }
  // JSON.parse keeps the last of two members with one name, so a second "revoked" would undo the first.
  const repeated = repeatedName(text);
  if (repeated !== undefined) throw invalid(`has the member ${JSON.stringify(repeated.slice(0, 160))} twice`);
  return json;
}
