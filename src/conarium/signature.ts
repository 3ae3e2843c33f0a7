import { fromText, toText } from "../crypto/bytes.ts";
import { ed25519Verify } from "../crypto/primitives.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { isObject } from "../json.ts";
import type { Signature } from "./receipt.ts";

/** Public keys by keyId. */
export type TrustedKeys = ReadonlyMap<string, Uint8Array>;

/** What is signed is the 71 bytes of the hash's text, with its `sha256:`. */
export function signHash(hash: string, key: SigningKey): Signature {
  return { alg: "Ed25519", keyId: key.kid, value: toText(key.sign(Buffer.from(hash)), "base64") };
}

/** Why `sig` is not a trusted key's signature of the hash, or undefined if it is. */
export function signatureProblem(hash: string, sig: unknown, keys: TrustedKeys): string | undefined {
  if (!isObject(sig)) return "is not signed";
  if (sig.alg !== "Ed25519") return "has a signature that is not Ed25519";
  if (typeof sig.keyId !== "string") return "has a signature without a keyId";
  const key = keys.get(sig.keyId);
  if (!key) return `is signed by "${sig.keyId.slice(0, 200)}", which is not among the given public keys`;
  const signature = typeof sig.value === "string" ? fromText(sig.value, "base64") : undefined;
  if (!signature) return "has a signature that is not canonical base64";
  return ed25519Verify(key, Buffer.from(hash), signature)
    ? undefined
    : "has a signature that does not verify";
}
