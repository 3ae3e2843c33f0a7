import { createPublicKey } from "node:crypto";
import { existsSync } from "node:fs";
import { equalBytes, toText } from "../crypto/bytes.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { expected, SelloError } from "../error.ts";
import { readKeyFile, readPublicKey, readSigningKey } from "../identity/key-file.ts";
import { createFile, readText } from "../io/files.ts";
import { ConariumError } from "./failure.ts";
import type { TrustedKeys } from "./signature.ts";

/** A key file's path, or the key itself. */
export type KeySource = string | { kid: string; publicKey: Uint8Array };

/** Any fault in them is a failed signature check, as Conarium has it: without a key, nothing passes. */
export async function readTrustedKeys(sources: readonly KeySource[]): Promise<TrustedKeys> {
  try {
    if (sources.length === 0)
      throw new SelloError("usage", "no signature can be checked without a public key; give --pubkey");
    const keys = new Map<string, Uint8Array>();
    for (const source of sources) {
      const { kid, publicKey } = await publicKeyOf(source);
      if (!equalBytes(keys.get(kid) ?? publicKey, publicKey))
        throw new SelloError("key-invalid", `two different public keys have the keyId "${kid}"`);
      keys.set(kid, new Uint8Array(publicKey));
    }
    return keys;
  } catch (thrown) {
    throw new ConariumError("signature-invalid", expected(thrown).message);
  }
}

/** A private key: a Sello service's, or PEM with its `.keyid` beside it. */
export async function signingKeyOf(source: string | SigningKey): Promise<SigningKey> {
  if (typeof source !== "string") return source;
  return { ...(await readSigningKey(source, "service")), kid: await readKeyId(source) };
}

/** Saves a key's public half as Conarium's own tools read it: PEM at `path`, and its name at `path.keyid`. */
export async function writePublicKeyPem(path: string, source: KeySource): Promise<void> {
  const { kid, publicKey } = await publicKeyOf(source);
  const jwk = { kty: "OKP", crv: "Ed25519", x: toText(publicKey, "base64url") };
  if (existsSync(`${path}.keyid`))
    throw new SelloError("file-exists", `${path}.keyid already exists, and is never overwritten`);
  await createFile(
    path,
    createPublicKey({ key: jwk, format: "jwk" }).export({ type: "spki", format: "pem" }),
  );
  await createFile(`${path}.keyid`, `${kid}\n`);
}

async function publicKeyOf(source: KeySource): Promise<Exclude<KeySource, string>> {
  if (typeof source !== "string") return source;
  return { ...(await readPublicKey(source, "service")), kid: await readKeyId(source) };
}

async function readKeyId(keyPath: string): Promise<string> {
  const path = `${keyPath}.keyid`;
  const { kid } = await readKeyFile(keyPath, "service");
  if (kid !== undefined && !existsSync(path)) return kid;
  const keyId = (await readText(path, { what: "keyId", advice: "write the key's name there" })).trim();
  if (!/^.+$/.test(keyId))
    throw new SelloError("key-invalid", `${path} must hold the key's name on one line`);
  return keyId;
}
