import { createPrivateKey, createPublicKey } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import type { JWK } from "jose";
import { equalBytes, fromText, toText } from "../crypto/bytes.ts";
import { isEd25519PublicKey, isX25519PublicKey, randomBytes, x25519PublicKey } from "../crypto/primitives.ts";
import type { KeyPair } from "../crypto/provider.ts";
import { type SigningKey, signingKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { makePrivateFolder } from "../io/directory.ts";
import { createFile, readText } from "../io/files.ts";
import { hashAction } from "../receipt/action-hash.ts";

export const ROLES = ["owner", "service", "issuer", "root", "log", "witness"] as const;
export type Role = (typeof ROLES)[number];

/** A JWK or a piece of one cut at its commas, PEM, or a bare secret in hex or base64. */
const KEY_TEXT = /"\w+"\s*:|-----BEGIN|^[\w-]{43,}$|^[A-Za-z0-9+/]{43,}={1,2}$/;

/** A JWK. A service's also names the identifier under which the service signs. */
export interface KeyFile extends JWK {
  service?: string;
}

interface PublicKey {
  kid: string;
  publicKey: Uint8Array;
  service?: string;
}

/** A new private key. Without a `kid` it is named by its RFC 7638 thumbprint. */
export function generateKey(role: Role, names: { kid?: string; service?: string } = {}): KeyFile {
  const secret = randomBytes(32);
  const publicKey = role === "owner" ? x25519PublicKey(secret) : signingKey("", secret).publicKey;
  const jwk = { kty: "OKP", crv: curveOf(role), x: toText(publicKey, "base64url") };
  return {
    ...jwk,
    kid: names.kid ?? thumbprint(jwk),
    service: names.service,
    d: toText(secret, "base64url"),
  };
}

/** Saves a private key and its public twin beside it, neither over another file. Returns the twin's path. */
export async function writeKeyFiles(path: string, key: KeyFile): Promise<string> {
  refuseKeyAsPath(path);
  if (/\.pub(\.json)?$/i.test(path))
    throw new SelloError("usage", `${path} reads as a public key's name; end a private key's in .key.json`);
  const { d: _secret, ...publicPart } = key;
  const publicPath = `${path.replace(/(\.key)?\.json$/, "")}.pub.json`;
  await makePrivateFolder(dirname(path));
  await createFile(path, `${JSON.stringify(key, null, 2)}\n`, 0o600);
  try {
    await createFile(publicPath, `${JSON.stringify(publicPart, null, 2)}\n`);
  } catch (thrown) {
    // The twin that is there belongs to a key kept elsewhere. Nothing has used the new one yet.
    await rm(path);
    throw thrown;
  }
  return publicPath;
}

export async function readOwnerKey(path: string): Promise<KeyPair> {
  const { secret, publicKey } = await readPrivateKey(path, "owner");
  return matching({ privateKey: secret, publicKey: x25519PublicKey(secret) }, publicKey, path);
}

export async function readSigningKey(
  path: string,
  role: Exclude<Role, "owner">,
): Promise<SigningKey & { service?: string }> {
  const { secret, publicKey, kid, service } = await readPrivateKey(path, role);
  return matching({ ...signingKey(kid, secret), service }, publicKey, path);
}

/** The public half of a key file of either kind. */
export async function readPublicKey(path: string, role: Role): Promise<PublicKey> {
  return publicPartOf(await readPublicKeyFile(path, role), path, role);
}

/** Its reader is seldom the key's holder. An issuer who made up an owner's key would lock the owner out. */
export function readPublicKeyFile(path: string, role: Role): Promise<KeyFile> {
  return readKeyFile(path, role, `get it from the ${role}, who makes it with "sello keygen ${role}"`);
}

/** A key of any type, from JSON or PEM. No message quotes the file, which may hold a secret. */
export async function readKeyFile(
  path: string,
  role: Role,
  advice = `make one with "sello keygen ${role}"`,
): Promise<KeyFile> {
  refuseKeyAsPath(path);
  const text = await readText(path, { what: `${role} key`, advice });
  try {
    if (!text.includes("-----BEGIN")) return { ...JSON.parse(text.trim()) };
    // OpenSSL refuses a key that is indented, as one copied from a YAML file is.
    const pem = text.replaceAll("\r", "\n").replace(/^\s+/gm, "");
    return (pem.includes("PRIVATE KEY") ? createPrivateKey(pem) : createPublicKey(pem)).export({
      format: "jwk",
    });
  } catch {
    throw invalid(path, "is neither a JWK nor an unencrypted PEM key, in UTF-8");
  }
}

/** People put the key itself in a variable such as SELLO_OWNER_KEY, and messages quote paths. */
function refuseKeyAsPath(path: string): void {
  if (!KEY_TEXT.test(path.trim()) || existsSync(path)) return;
  throw new SelloError(
    "usage",
    "that looks like a key, where the name of its file belongs; save it in a file",
  );
}

async function readPrivateKey(path: string, role: Role): Promise<PublicKey & { secret: Uint8Array }> {
  const jwk = await readKeyFile(path, role);
  const publicPart = publicPartOf(jwk, path, role);
  if (jwk.d === undefined)
    throw invalid(path, `holds a public key; this needs the private one from "sello keygen ${role}"`);
  const secret = keyBytes(jwk.d);
  if (!secret) throw invalid(path, 'has a "d" that is not 32 bytes of base64url');
  return { ...publicPart, secret };
}

function publicPartOf(jwk: KeyFile, path: string, role: Role): PublicKey {
  const curve = curveOf(role);
  if (jwk.kty !== "OKP" || jwk.crv !== curve)
    throw invalid(path, `is not an ${curve} key, which the ${role}'s must be`);
  const publicKey = keyBytes(jwk.x);
  if (!publicKey || !(role === "owner" ? isX25519PublicKey : isEd25519PublicKey)(publicKey)) {
    throw invalid(path, `has an "x" that is not an ${curve} public key`);
  }
  const { kid = thumbprint(jwk), service } = jwk;
  if (!isName(kid) || (service !== undefined && !isName(service)))
    throw invalid(path, 'needs text in "kid" and "service"');
  return { kid, publicKey, service };
}

function matching<Key extends { publicKey: Uint8Array }>(key: Key, stated: Uint8Array, path: string): Key {
  if (!equalBytes(key.publicKey, stated))
    throw invalid(path, "holds a private and a public key that are not a pair");
  return key;
}

function isName(value: unknown): boolean {
  return typeof value === "string" && value !== "";
}

function keyBytes(value: unknown): Uint8Array | undefined {
  const bytes = typeof value === "string" ? fromText(value, "base64url") : undefined;
  // A copy, so that the secret does not stay inside a buffer that other data shares.
  return bytes?.length === 32 ? bytes.slice() : undefined;
}

function thumbprint({ crv, kty, x }: JWK): string {
  return toText(hashAction({ crv, kty, x }), "base64url");
}

function curveOf(role: Role): string {
  return role === "owner" ? "X25519" : "Ed25519";
}

function invalid(path: string, problem: string): SelloError {
  return new SelloError("key-invalid", `${path} ${problem}`);
}
