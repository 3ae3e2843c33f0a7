import { equalBytes, toHex } from "../src/crypto/bytes.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import { SelloError } from "../src/error.ts";
import { isCanonicalLogUrl, logUrlOf } from "../src/receipt/log-url.ts";
import { DEFAULT_INDEX_BITS, MAX_INDEX_BITS, MIN_INDEX_BITS } from "../src/tlog/leaf.ts";
import { noteKey } from "../src/tlog/note-key.ts";
import type { Policy, TrustedLog } from "../src/tlog/policy.ts";
import { isQuorumMet, type Quorum, type Witness } from "../src/tlog/quorum.ts";
import type { LogStore } from "./store/log-store.ts";

/** The log as its own clients will see it, if the key and the policy can make one. */
export function describeLog(
  key: SigningKey,
  policy: Policy,
  canAsk: (witness: Witness) => boolean,
): TrustedLog & { quorum: Quorum } {
  const { witnesses, quorum, auditors } = policy;
  const url = logUrlOf(key.kid);
  if (!isCanonicalLogUrl(url)) {
    throw new SelloError(
      "key-invalid",
      `the log's key is not named by a URL; make one with "sello keygen log --url URL"`,
    );
  }
  const refuse = (problem: string): SelloError =>
    new SelloError("policy-invalid", `the log's policy ${problem}`);
  if (!quorum)
    throw refuse(`says "quorum none", but a receipt counts only once it is witnessed; name a quorum`);
  if (!isQuorumMet(quorum, canAsk))
    throw refuse(`gives too few witnesses a URL to ever meet the quorum "${quorum.name}"`);
  if (policy.logs.some((log) => log.url === url && !equalBytes(log.key.publicKey, key.publicKey))) {
    throw refuse(`lists ${url} under another key than the log's own`);
  }
  return { url, endpoint: url, key: noteKey(key.kid, "log", key.publicKey), witnesses, quorum, auditors };
}

/** Binds a new store to the log, or checks that an old one is this log's. Returns the index's bits. */
export async function claimStore(
  store: LogStore,
  key: Pick<SigningKey, "kid" | "publicKey">,
  bits?: number,
): Promise<number> {
  if (bits !== undefined && !(Number.isInteger(bits) && bits >= MIN_INDEX_BITS && bits <= MAX_INDEX_BITS)) {
    throw new SelloError("usage", `an index has ${MIN_INDEX_BITS} to ${MAX_INDEX_BITS} bits, not ${bits}`);
  }
  const publicKey = toHex(key.publicKey);
  const held = await store.claim({ origin: key.kid, publicKey, bits: bits ?? DEFAULT_INDEX_BITS });
  const refuse = (problem: string): SelloError =>
    new SelloError("store-mismatch", `the store holds ${problem}`);
  if (held.origin !== key.kid) throw refuse(`the log ${held.origin}, not ${key.kid}; name another store`);
  if (held.publicKey !== publicKey)
    throw refuse(`${held.origin} under another key; a log keeps its key for life`);
  if (bits !== undefined && held.bits !== bits) {
    throw refuse(`an index of ${held.bits} bits, not ${bits}; that is fixed when a log is made`);
  }
  return held.bits;
}

/** A restore records its checkpoint first and its last leaf last, so this is how an unfinished one looks. */
export async function requireWhole(store: LogStore): Promise<void> {
  const signed = (await store.readSigned())?.size ?? 0;
  const size = await store.readSize();
  if (size >= signed) return;
  throw new SelloError(
    "store-damaged",
    `the store has ${size} of the ${signed} leaves that the log has signed; it lost some, or a restore did not finish. Run "sello log restore"`,
  );
}
