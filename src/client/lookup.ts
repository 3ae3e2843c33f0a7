import { equalBytes } from "../crypto/bytes.ts";
import { expected, SelloError } from "../error.ts";
import { decodeLeaf, type IndexLeaf } from "../tlog/leaf.ts";
import { hashLeaf, verifyInclusion } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import {
  type BucketRecord,
  bucketOf,
  EMPTY_CHAIN,
  extendChain,
  verifyBucket,
} from "../tlog/reference-index.ts";
import { verifyWitnessedCheckpoint, type WitnessedCheckpoint } from "../tlog/witnessed.ts";
import type { LogApi, LookupHead, LookupPage } from "./log-api.ts";

/** A leaf that the log returned for the reference. */
export interface FoundLeaf {
  index: number;
  leaf: Uint8Array;
  /** Whether it is proven to be at that index under the witnessed checkpoint. */
  included: boolean;
}

/** A bucket's chain, verified up to a tree of this size. */
export interface LookupProgress {
  size: number;
  chain: Uint8Array;
}

const START: LookupProgress = { size: 0, chain: EMPTY_CHAIN };

export interface Lookup {
  checkpoint: WitnessedCheckpoint;
  /** The time of the checkpoint's last leaf, which no other may pass. */
  lastTime: number | undefined;
  /** The bucket's chain at the checkpoint, from which a later lookup can go on if this one has no faults. */
  chain: Uint8Array;
  /** The leaves in log order, a page at a time. It throws if the log stops answering. */
  pages: AsyncGenerator<FoundLeaf[]>;
  /** How the log's answer was false, at most once a code. If this is empty after the last page, it was complete. */
  faults: Map<string, SelloError>;
}

/**
 * Asks a log for every receipt under a token reference, and checks that none was left out.
 * It holds two pages at most. A false answer goes into `faults`, and does not stop the leaves.
 *
 * @param after What the caller has already. It is for the caller to check that the log has one history.
 */
export async function lookUp(
  api: LogApi,
  log: TrustedLog,
  reference: Uint8Array,
  after: LookupProgress = START,
): Promise<Lookup> {
  const first = await api.lookup({ reference, from: after.size });
  const { head } = first;
  if (!head) throw new SelloError("reply-malformed", `${log.url} answered without a checkpoint`);
  const checkpoint = verifyWitnessedCheckpoint(head.checkpoint, log);
  const faults = new Map<string, SelloError>();
  const fault: Fault = (code, problem) => {
    if (!faults.has(code)) faults.set(code, new SelloError(code, `${log.url} ${problem}`));
  };
  const provenBy = ({ proof }: LookupPage): Map<number, Uint8Array> => {
    if (proof.leaves.length > 0 && !verifyInclusion(proof.leaves, checkpoint, proof.hashes)) {
      fault(
        "proof-invalid",
        `gave an inclusion proof that does not lead to its checkpoint ${checkpoint.size}`,
      );
      return new Map();
    }
    return new Map(proof.leaves.map(({ index, hash }) => [index, hash]));
  };

  const firstProven = provenBy(first);
  const indexLeaf =
    faults.size === 0 ? checkIndex(head, reference, firstProven.get(checkpoint.size - 1), fault) : undefined;

  async function* pages(): AsyncGenerator<FoundLeaf[]> {
    if (checkpoint.size < after.size) return;
    let { chain } = after;
    let returned = 0;
    for (let page = first, from = after.size; ; ) {
      const { records, entries, next } = page;
      const end = next ?? checkpoint.size;
      // Each page must move on, so the log's own size bounds how long it can keep us here.
      if (!ascendWithin(records, from, end) || !ascendWithin(entries, from, end) || end > checkpoint.size) {
        return fault(
          "page-disordered",
          "gave a page whose entries are repeated, out of order or out of range",
        );
      }
      const coming =
        next === undefined || records.length === 0
          ? undefined
          : api.lookup({ reference, from: next, size: checkpoint.size }).catch((thrown) => ({ thrown }));
      chain = records.reduce(extendChain, chain);
      checkListing(page, reference, fault);
      returned += entries.length;
      const proven = page === first ? firstProven : provenBy(page);
      yield entries.map(({ index, leaf }) => ({ index, leaf, included: isHashOf(leaf, proven.get(index)) }));

      if (next === undefined) break;
      if (!coming) return fault("page-cut", "promised more entries, but gave an empty page");
      const answer = await coming;
      if ("thrown" in answer) throw answer.thrown;
      [page, from] = [answer, next];
    }
    if (equalBytes(chain, (head as LookupHead).bucket.chain)) return;
    if (returned === 0 && after.size === 0)
      fault(
        "false-none",
        "returned no receipts for the token, but its own index shows that it left entries out",
      );
    else
      fault(
        "receipt-withheld",
        "left out or altered entries: what it returned does not add up to its own index",
      );
  }

  return { checkpoint, lastTime: indexLeaf?.time, chain: head.bucket.chain, pages: pages(), faults };
}

type Fault = (code: string, problem: string) => void;

/** The index must be the checkpoint's very last leaf: an older one would not know the newest receipts. */
function checkIndex(
  head: LookupHead,
  reference: Uint8Array,
  lastHash: Uint8Array | undefined,
  fault: Fault,
): IndexLeaf | undefined {
  if (!isHashOf(head.indexLeaf, lastHash)) {
    fault("index-not-last", "answered from an index that is not the last leaf of its checkpoint");
    return undefined;
  }
  const leaf = decodeIndexLeaf(head.indexLeaf);
  if (!leaf) fault("index-missing", "signed a checkpoint whose last leaf is not a valid index");
  else if (!verifyBucket(bucketOf(reference, leaf.bits), head.bucket, leaf)) {
    fault("index-proof-invalid", "answered from a bucket that is not the token's in its signed index");
  }
  return leaf;
}

function decodeIndexLeaf(bytes: Uint8Array): IndexLeaf | undefined {
  try {
    const leaf = decodeLeaf(bytes);
    return leaf.type === "index" ? leaf : undefined;
  } catch (thrown) {
    expected(thrown);
    return undefined;
  }
}

/** A page's entries must be exactly its records that bear the reference. */
function checkListing({ records, entries }: LookupPage, reference: Uint8Array, fault: Fault): void {
  const owed = new Set(
    records.filter((record) => equalBytes(record.reference, reference)).map(({ index }) => index),
  );
  for (const { index } of entries) {
    if (!owed.delete(index))
      fault("entry-unlisted", `returned entry ${index}, which its index does not list for the token`);
  }
  const [missing] = owed;
  if (missing !== undefined)
    fault("page-cut", `lists entry ${missing} for the token, but withheld it from the page`);
}

function ascendWithin(items: readonly Pick<BucketRecord, "index">[], from: number, end: number): boolean {
  return items.every(({ index }, i) => index > (items[i - 1]?.index ?? from - 1) && index < end);
}

function isHashOf(leaf: Uint8Array, hash: Uint8Array | undefined): boolean {
  return hash !== undefined && equalBytes(hashLeaf(leaf), hash);
}
