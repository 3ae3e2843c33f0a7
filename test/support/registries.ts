import { toText, utf8 } from "../../src/crypto/bytes.ts";
import type { SigningKey } from "../../src/crypto/signing-key.ts";
import {
  EMPTY_REGISTRY,
  mergeRegistries,
  type Registry,
  type SignedRegistry,
} from "../../src/identity/registry.ts";
import { formatTimestamp } from "../../src/receipt/timestamp.ts";

/** Any registry as a trust root would publish it, even one that "sello registry" would refuse to make. */
export function signRegistry(registry: Registry, root: SigningKey): SignedRegistry {
  const signers = [...registry.signers].map(([kid, { service, publicKey }]) => [
    kid,
    { service_identifier: service, public_key_ed25519: toText(publicKey, "base64url") },
  ]);
  const revoked = [...registry.revoked].map(([kid, time]) => [kid, { revoked_at: formatTimestamp(time) }]);
  const json = {
    ...Object.fromEntries(signers),
    ...(revoked.length > 0 && { revoked: Object.fromEntries(revoked) }),
  };
  const bytes = utf8(`${JSON.stringify(json, null, 2)}\n`);
  return { bytes, signature: toText(root.sign(bytes), "base64url") };
}

export function withRevocation(registry: Registry, kid: string, revokedAt: number): Registry {
  return mergeRegistries([registry, { ...EMPTY_REGISTRY, revoked: new Map([[kid, revokedAt]]) }]);
}
