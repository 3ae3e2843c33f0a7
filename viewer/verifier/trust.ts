import { fromText, toText } from "../../src/crypto/bytes.ts";
import { isEd25519PublicKey } from "../../src/crypto/primitives.ts";
import { SelloError } from "../../src/error.ts";
import { verifyRegistry } from "../../src/identity/registry.ts";
import { MAX_REGISTRY_BYTES } from "../../src/limits.ts";
import type { Verifier } from "../../src/owner/evidence/verify.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";

/** The verifier's own files: what each is called here, and its usual name. */
export const TRUST_FILES = {
  policy: ["Log policy", "log.policy"],
  registry: ["Registry", "registry.json"],
  signature: ["Registry's signature", "registry.json.sig"],
  root: ["Root key", "root.pub.json"],
} as const;

export type TrustKind = keyof typeof TRUST_FILES;
export type TrustFiles = Record<TrustKind, Dropped>;

export interface Dropped {
  name: string;
  bytes: Uint8Array;
}

/** An Ed25519 public key in PEM is these 12 bytes of DER, and then the key. */
const PEM_KEY = /-----BEGIN PUBLIC KEY-----\s*MCowBQYDK2VwAyEA([\w+/]{43}=)\s*-----END/;

export async function readDropped(file: File, maxBytes: number): Promise<Dropped> {
  if (file.size > maxBytes)
    throw new SelloError("file-too-large", `${file.name} is over the limit of ${maxBytes} bytes`);
  return { name: file.name, bytes: new Uint8Array(await file.arrayBuffer()) };
}

/** Tells the four apart by what they hold, since people rename files. */
export async function readTrustFile(file: File): Promise<[TrustKind, Dropped]> {
  const dropped = await readDropped(file, MAX_REGISTRY_BYTES);
  const text = textOf(dropped).trim();
  if (/"format"\s*:\s*"sello-evidence\//.test(text))
    throw new SelloError("usage", `${file.name} is evidence, and no key is ever taken from evidence`);
  if (/PRIVATE KEY-----|"d"\s*:\s*"/.test(text))
    throw new SelloError("key-invalid", `${file.name} holds a private key; this page needs only public ones`);
  if (/-----BEGIN|"kty"\s*:/.test(text)) return ["root", dropped];
  if (text.startsWith("{")) return ["registry", dropped];
  if (file.name.endsWith(".sig") || /^[\w-]{86}$/.test(text)) return ["signature", dropped];
  return ["policy", dropped];
}

export function verifierOf({
  policy,
  registry,
  signature,
  root,
}: TrustFiles): Verifier & { rootKey: string } {
  const rootKey = rootKeyOf(root);
  return {
    policy: parsePolicy(textOf(policy), policy.name),
    registry: verifyRegistry(
      { bytes: registry.bytes, signature: textOf(signature) },
      [rootKey],
      registry.name,
    ),
    rootKey: toText(rootKey, "base64url"),
  };
}

function rootKeyOf(file: Dropped): Uint8Array {
  const text = textOf(file);
  const pem = PEM_KEY.exec(text)?.[1];
  const key = pem ? fromText(pem, "base64") : jwkKey(text);
  if (key?.length === 32 && isEd25519PublicKey(key)) return key;
  throw new SelloError("key-invalid", `${file.name} is not an Ed25519 public key, as a JWK or in PEM`);
}

function jwkKey(text: string): Uint8Array | undefined {
  try {
    const { kty, crv, x } = JSON.parse(text);
    return kty === "OKP" && crv === "Ed25519" ? fromText(x, "base64url") : undefined;
  } catch {
    return undefined;
  }
}

function textOf({ name, bytes }: Dropped): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new SelloError("file-unreadable", `${name} is not UTF-8 text; save it as UTF-8`);
  }
}
