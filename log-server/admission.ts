import { LogRefusal, type Refusal } from "../src/client/log-api.ts";
import { toHex } from "../src/crypto/bytes.ts";
import { sha256 } from "../src/crypto/primitives.ts";
import { expected, SelloError } from "../src/error.ts";
import { describeKid, type Registry, resolveSigner } from "../src/identity/registry.ts";
import type { RegistrySource } from "../src/identity/registry-source.ts";
import { type Envelope, parseEnvelope } from "../src/receipt/envelope.ts";
import { signatureInvalid } from "../src/receipt/seal.ts";
import { formatTimestamp } from "../src/receipt/timestamp.ts";
import { bucketOf } from "../src/tlog/reference-index.ts";
import type { Quota } from "./quota.ts";
import type { Submission } from "./sequencer.ts";
import type { SignatureChecker } from "./signatures.ts";

/** How old a registry may be that does not know a key. */
const REREAD_MS = 1000;
const STATUSES: Record<string, number> = {
  "envelope-too-large": 413,
  "kid-unknown": 403,
  "signature-invalid": 403,
};

interface AdmissionOptions {
  url: string;
  bits: number;
  /** Without one, any key is admitted, and no signature is checked. */
  registry?: RegistrySource;
  quota: Quota;
  signatures: SignatureChecker;
}

/**
 * Judges each envelope on its own. What depends on its key's standing is left to the sequencer to
 * ask, so that a copy of a logged envelope is answered as that entry, and costs its key nothing.
 */
export async function admit(
  envelopes: readonly Uint8Array[],
  { url, bits, registry, quota, signatures }: AdmissionOptions,
): Promise<(Submission | Refusal)[]> {
  const submissionOf = ({ bytes, header }: Envelope, refusal?: Submission["refusal"]): Submission => ({
    envelope: bytes,
    reference: header.tokenReference,
    bucket: bucketOf(header.tokenReference, bits),
    digest: sha256(bytes),
    refusal,
  });
  const parsed = envelopes.map((bytes) => orRefusal(() => parseFor(url, bytes)));
  if (!registry) return parsed.map((item) => ("code" in item ? item : submissionOf(item)));

  let keys = await registry.current().catch(unavailable);
  if (parsed.some((item) => "header" in item && !keys.signers.has(toHex(item.header.kid)))) {
    keys = await registry.current(REREAD_MS).catch(unavailable);
  }
  const claims = parsed.map((item) => {
    if ("code" in item) return undefined;
    const signer = keys.signers.get(toHex(item.header.kid));
    return signer && { envelope: item.bytes, publicKey: signer.publicKey };
  });
  const verdicts = (await signatures.check(claims.filter((claim) => claim !== undefined))).values();
  return parsed.map((item, i) => {
    if ("code" in item) return item;
    const isSigned = claims[i] !== undefined && verdicts.next().value === true;
    return orRefusal(() => submissionOf(item, standingOf(item, isSigned, keys, quota)));
  });
}

function parseFor(url: string, bytes: Uint8Array): Envelope {
  const envelope = parseEnvelope(bytes);
  if (envelope.header.logUrl === url) return envelope;
  const named = envelope.header.logUrl.slice(0, 200);
  throw new SelloError("log-url-mismatch", `the receipt is for ${named}, and this log is ${url}`);
}

function standingOf(
  envelope: Envelope,
  isSigned: boolean,
  keys: Registry,
  quota: Quota,
): Submission["refusal"] {
  const kid = toHex(envelope.header.kid);
  const signer = orRefusal(() => resolveSigner(keys, kid));
  if ("code" in signer) return () => signer;
  if (!isSigned) throw signatureInvalid(signer);
  const revokedAt = keys.revoked.get(kid) ?? Number.POSITIVE_INFINITY;
  let hasPaid = false;
  return (time) => {
    if (time >= revokedAt) {
      const message = `the key ${describeKid(kid)} was revoked at ${formatTimestamp(revokedAt)}`;
      return { status: 403, code: "key-revoked", message };
    }
    // A sequencer that loses a race asks again.
    const refusal = hasPaid ? undefined : quota(kid, time);
    hasPaid = !refusal;
    return refusal;
  };
}

function orRefusal<T>(check: () => T): T | Refusal {
  try {
    return check();
  } catch (thrown) {
    const { code, message } = expected(thrown);
    return { status: STATUSES[code] ?? 400, code, message };
  }
}

function unavailable(thrown: unknown): never {
  // The cause names the operator's files, which are not a client's business.
  const message = "the log cannot read its registry, and admits nothing until it can";
  throw Object.assign(
    new LogRefusal({ status: 503, code: "registry-unavailable", message, retryAfterMs: 5000 }),
    {
      cause: expected(thrown),
    },
  );
}
