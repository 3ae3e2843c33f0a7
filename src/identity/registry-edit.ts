import { existsSync } from "node:fs";
import { equalBytes, toText, utf8 } from "../crypto/bytes.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { expected, SelloError } from "../error.ts";
import { withLock } from "../io/lock.ts";
import { isUrl } from "../io/request.ts";
import { MAX_REGISTRY_BYTES } from "../limits.ts";
import { formatTimestamp, wholeSeconds } from "../receipt/timestamp.ts";
import {
  describeKid,
  EMPTY_REGISTRY,
  kidHex,
  parseRegistry,
  type Registry,
  verifyRegistry,
  withKey,
} from "./registry.ts";
import { readRegistryBytes, readSignedRegistry, writeSignedRegistry } from "./registry-source.ts";

// A trust root's changes to its registry file. They are made to the JSON itself,
// so that members which this software does not understand stay.

type Json = Record<string, Record<string, unknown>>;

/** Registers a key, making the registry if there is none. Adding the same key again changes nothing. */
export function addToRegistry(
  path: string,
  root: SigningKey,
  service: string,
  key: { kid: string; publicKey: Uint8Array },
): Promise<void> {
  const kid = kidHex(key.kid);
  return locked(path, async () => {
    const isNew = !existsSync(path) && !existsSync(`${path}.sig`);
    const { registry, json } = isNew ? { registry: EMPTY_REGISTRY, json: {} } : await readOwn(path, root);
    if (registry.revoked.has(kid)) {
      throw new SelloError("kid-revoked", `${key.kid} has been revoked; make a new key, with a new kid`);
    }
    if (withKey(registry, service, key).signers.size === registry.signers.size) return;
    // Revocation goes by kid, so a stolen key would live on under its other name.
    for (const [other, { publicKey }] of registry.signers) {
      if (!equalBytes(publicKey, key.publicKey)) continue;
      throw new SelloError(
        "registry-conflict",
        `that key is already there as ${describeKid(other)}; make a new one`,
      );
    }
    const entry = { service_identifier: service, public_key_ed25519: toText(key.publicKey, "base64url") };
    await save(path, root, serialize({ ...json, [kid]: entry }));
  });
}

/**
 * Revokes a key, and returns its hex `kid` and the time that now holds: an earlier revocation stands.
 *
 * @param name The `kid`, as text or in hex.
 * @param at Cut to whole seconds, which is all that some readers accept.
 */
export function revokeInRegistry(
  path: string,
  root: SigningKey,
  name: string,
  at: number,
): Promise<{ kid: string; revokedAt: number }> {
  return locked(path, async () => {
    const { registry, json } = await readOwn(path, root);
    const kid = findKid(registry, name, path);
    const revokedAt = wholeSeconds(at);
    const earlier = registry.revoked.get(kid);
    if (earlier !== undefined && earlier <= revokedAt) return { kid, revokedAt: earlier };
    const entry = { ...(json.revoked?.[kid] as object), revoked_at: formatTimestamp(revokedAt) };
    await save(path, root, serialize({ ...json, revoked: { ...json.revoked, [kid]: entry } }));
    return { kid, revokedAt };
  });
}

/** Signs whatever valid registry the file holds, whoever wrote it. */
export function signRegistryFile(path: string, root: SigningKey): Promise<Registry> {
  return locked(path, async () => {
    const bytes = await readRegistryBytes(path);
    const registry = parseRegistry(bytes, path);
    // An editor's byte order mark goes, because other readers refuse it.
    await save(path, root, utf8(new TextDecoder().decode(bytes)));
    return registry;
  });
}

function locked<T>(path: string, edit: () => Promise<T>): Promise<T> {
  if (isUrl(path))
    throw new SelloError("usage", `${path} is a URL; edit the registry's file, then publish it`);
  return withLock(path, edit);
}

/** Signing over a change that someone else made would vouch for it. */
async function readOwn(path: string, root: SigningKey): Promise<{ registry: Registry; json: Json }> {
  try {
    const signed = await readSignedRegistry(path);
    const registry = verifyRegistry(signed, [root.publicKey], path);
    return { registry, json: JSON.parse(new TextDecoder().decode(signed.bytes)) };
  } catch (thrown) {
    const { code, message } = expected(thrown);
    if (!existsSync(path) || !["registry-signature-invalid", "file-missing"].includes(code)) throw thrown;
    throw new SelloError(code, `${message}. Check every entry, then run "sello registry sign"`);
  }
}

function findKid({ signers }: Registry, name: string, path: string): string {
  const [kid, other] = [kidHex(name), name.toLowerCase()].filter((candidate) => signers.has(candidate));
  if (kid === undefined) {
    throw new SelloError("kid-unknown", `${path} has no key ${name}; "sello registry verify" lists its keys`);
  }
  if (other === undefined) return kid;
  throw new SelloError(
    "kid-ambiguous",
    `${name} is one key's kid as text and another's in hex; write ${kid} for the first, or ${describeKid(other)} for the second`,
  );
}

function serialize(json: Json): Uint8Array {
  return utf8(`${JSON.stringify(json, null, 2)}\n`);
}

async function save(path: string, root: SigningKey, bytes: Uint8Array): Promise<void> {
  if (bytes.length > MAX_REGISTRY_BYTES) {
    throw new SelloError(
      "file-too-large",
      `${path} would pass the limit of ${MAX_REGISTRY_BYTES} bytes; start a second registry`,
    );
  }
  await writeSignedRegistry(path, { bytes, signature: toText(root.sign(bytes), "base64url") });
}
