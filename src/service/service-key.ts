import { equalBytes } from "../crypto/bytes.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { readSigningKey } from "../identity/key-file.ts";
import { kidHex, type Registry } from "../identity/registry.ts";
import type { RegistrySource } from "../identity/registry-source.ts";

/** So that a receipt with the longest action type and fields still fits in an envelope. */
const MAX_NAME_BYTES = 1024;
/** A receipt needs time to reach its log before a revocation takes effect. */
const REVOCATION_MARGIN_MS = 5 * 60_000;

type NamedKey = SigningKey & { service?: string };

interface ServiceKey {
  readonly service: string;
  current(): SigningKey;
  /** Whether the registry has revoked the current key since it was taken up. */
  isRevoked(): boolean;
  /** Takes up this key, or the file's. If that one would lose receipts, it throws and the old one stays. */
  rotate(key?: SigningKey): Promise<void>;
  /** Notices a replaced key file, and a revocation. */
  refresh(): Promise<void>;
}

export async function openServiceKey(
  source: string | SigningKey,
  given: string | undefined,
  registry: RegistrySource | undefined,
): Promise<ServiceKey> {
  const read = async (): Promise<NamedKey> =>
    typeof source === "string" ? readSigningKey(source, "service") : key;
  let key: NamedKey = typeof source === "string" ? await read() : source;
  let lastRead: SigningKey = key;
  let isRevoked = false;
  const known = await registry?.current();
  const service = given ?? key.service ?? identifierIn(known, key);
  checkKey(key, service, known);

  async function take(next: NamedKey, maxRegistryAgeMs: number): Promise<void> {
    if (given === undefined && (next.service ?? service) !== service)
      throw new SelloError("service-mismatch", `the new key is for ${next.service}, not for ${service}`);
    checkKey(next, service, await registry?.current(maxRegistryAgeMs));
    key = next;
    isRevoked = false;
  }

  return {
    service,
    current: () => key,
    isRevoked: () => isRevoked,
    rotate: async (next) => take(next ?? (await read()), 0),
    async refresh() {
      try {
        const found = await read();
        if (found.kid === lastRead.kid && equalBytes(found.publicKey, lastRead.publicKey)) return;
        await take(found, 1000);
        lastRead = found;
      } finally {
        const latest = await registry?.current();
        isRevoked = latest !== undefined && isRevokedIn(latest, key);
      }
    },
  };
}

function identifierIn(registry: Registry | undefined, key: SigningKey): string {
  const service = registry?.signers.get(kidHex(key.kid))?.service;
  if (service) return service;
  if (registry) throw unregistered(key);
  throw new SelloError(
    "service-missing",
    'the service has no identifier; set SELLO_SERVICE, or make its key with "sello keygen service --service NAME"',
  );
}

/** Throws if no owner would accept this key's receipts. */
function checkKey(key: SigningKey, service: string, registry: Registry | undefined): void {
  if ([key.kid, service].some((name) => name === "" || Buffer.byteLength(name) > MAX_NAME_BYTES))
    throw new SelloError("key-invalid", `a kid and a service identifier have 1 to ${MAX_NAME_BYTES} bytes`);
  if (!registry) return;
  const signer = registry.signers.get(kidHex(key.kid));
  if (!signer || !equalBytes(signer.publicKey, key.publicKey)) throw unregistered(key);
  if (isRevokedIn(registry, key))
    throw new SelloError("key-revoked", `the service key ${key.kid} is revoked; make and register a new one`);
  if (signer.service !== service) {
    throw new SelloError(
      "service-mismatch",
      `the service key ${key.kid} is registered for ${signer.service}, so no owner could open what it signs as ${service}`,
    );
  }
}

function isRevokedIn({ revoked }: Registry, { kid }: SigningKey): boolean {
  return (revoked.get(kidHex(kid)) ?? Number.POSITIVE_INFINITY) < Date.now() + REVOCATION_MARGIN_MS;
}

function unregistered({ kid }: SigningKey): SelloError {
  return new SelloError(
    "key-unregistered",
    `the service key ${kid} is not in the registry, so its receipts would be refused; add it with "sello registry add"`,
  );
}
