import { equalBytes } from "../crypto/bytes.ts";
import { expected, SelloError } from "../error.ts";
import { decodeLeaf, type IndexLeaf } from "../tlog/leaf.ts";
import { hashLeaf, verifyInclusion } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import type { BucketRecord } from "../tlog/reference-index.ts";
import { verifyWitnessedCheckpoint, type WitnessedCheckpoint } from "../tlog/witnessed.ts";
import type { IndexHead, LookupPage, PageRange } from "./log-api.ts";

/** A leaf that the log returned. */
export interface FoundLeaf {
  index: number;
  leaf: Uint8Array;
  /** Whether it is proven to be at that index under the witnessed checkpoint. */
  included: boolean;
}

/** What differs between a lookup of a reference and one of a prefix. */
interface Question<Head> {
  /** What the messages call it. */
  noun: "token" | "prefix";
  /** The size up to which the caller has the answer already. */
  after: number;
  ask(range: PageRange): Promise<LookupPage<Head>>;
  /** Whether the head's part of the index is the one asked about, under this index leaf. */
  isIndexed(head: Head, leaf: IndexLeaf): boolean;
  /** Whether the log owes this record's leaf. */
  isOwed(record: BucketRecord): boolean;
  /** Hears each page's records, before its leaves come out. */
  take(records: readonly BucketRecord[]): void;
  /** Whether the records that were taken are all that the head commits to. */
  addsUp(head: Head): boolean;
}

export interface Answer {
  checkpoint: WitnessedCheckpoint;
  /** The time of the checkpoint's last leaf, which no other may pass. */
  lastTime: number | undefined;
  /** The leaves in log order, a page at a time. It throws if the log stops answering. */
  pages: AsyncGenerator<FoundLeaf[]>;
  /** How the log's answer was false, at most once a code. If this is empty after the last page, it was complete. */
  faults: Map<string, SelloError>;
}

/**
 * Reads a log's answer, and checks that nothing was left out. It holds two pages at most.
 * A false answer goes into `faults`, and does not stop the leaves.
 */
export async function readAnswer<Head extends IndexHead>(
  log: TrustedLog,
  question: Question<Head>,
): Promise<Answer & { head: Head }> {
  const { noun, after } = question;
  const first = await question.ask({ from: after });
  const { head } = first;
  if (!head) throw new SelloError("reply-malformed", `${log.url} answered without a checkpoint`);
  const checkpoint = verifyWitnessedCheckpoint(head.checkpoint, log);
  const faults = new Map<string, SelloError>();
  const fault: Fault = (code, problem) => {
    if (!faults.has(code)) faults.set(code, new SelloError(code, `${log.url} ${problem}`));
  };
  const provenBy = ({ proof }: LookupPage<Head>): Map<number, Uint8Array> => {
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
    faults.size === 0 ? checkIndex(head, question, firstProven.get(checkpoint.size - 1), fault) : undefined;

  async function* pages(): AsyncGenerator<FoundLeaf[]> {
    if (checkpoint.size < after) return;
    let returned = 0;
    for (let page = first, from = after; ; ) {
      const { records, entries, next } = page;
      const end = next ?? checkpoint.size;
      // Each page must move on, so the log's own size bounds how long it can keep us here.
      if (!ascendWithin(records, from, end) || !ascendWithin(entries, from, end) || end > checkpoint.size) {
        return fault(
          "page-disordered",
          "gave a page whose entries are repeated, out of order or out of range",
        );
      }
      // A log may search a stretch of its leaves for a wide prefix, and find none there.
      const movesOn = records.length > 0 || (noun === "prefix" && end > from);
      const coming =
        next === undefined || !movesOn
          ? undefined
          : question.ask({ from: next, size: checkpoint.size }).catch((thrown) => ({ thrown }));
      question.take(records);
      checkListing(page, question, fault);
      returned += entries.length;
      const proven = page === first ? firstProven : provenBy(page);
      yield entries.map(({ index, leaf }) => ({ index, leaf, included: isHashOf(leaf, proven.get(index)) }));

      if (next === undefined) break;
      if (!coming) return fault("page-cut", "promised more entries, but gave an empty page");
      const answer = await coming;
      if ("thrown" in answer) throw answer.thrown;
      [page, from] = [answer, next];
    }
    if (question.addsUp(head as Head)) return;
    if (returned === 0 && after === 0)
      fault(
        "false-none",
        `returned no receipts for the ${noun}, but its own index shows that it left entries out`,
      );
    else
      fault(
        "receipt-withheld",
        "left out or altered entries: what it returned does not add up to its own index",
      );
  }

  return { head, checkpoint, lastTime: indexLeaf?.time, pages: pages(), faults };
}

type Fault = (code: string, problem: string) => void;

/** The index must be the checkpoint's very last leaf: an older one would not know the newest receipts. */
function checkIndex<Head extends IndexHead>(
  head: Head,
  { noun, isIndexed }: Question<Head>,
  lastHash: Uint8Array | undefined,
  fault: Fault,
): IndexLeaf | undefined {
  if (!isHashOf(head.indexLeaf, lastHash)) {
    fault("index-not-last", "answered from an index that is not the last leaf of its checkpoint");
    return undefined;
  }
  const leaf = decodeIndexLeaf(head.indexLeaf);
  if (!leaf) fault("index-missing", "signed a checkpoint whose last leaf is not a valid index");
  else if (!isIndexed(head, leaf)) {
    fault("index-proof-invalid", `answered from a bucket that is not the ${noun}'s in its signed index`);
  }
  return leaf;
}

export function decodeIndexLeaf(bytes: Uint8Array): IndexLeaf | undefined {
  try {
    const leaf = decodeLeaf(bytes);
    return leaf.type === "index" ? leaf : undefined;
  } catch (thrown) {
    expected(thrown);
    return undefined;
  }
}

/** A page's entries must be exactly its records that were asked for. */
function checkListing<Head>(
  { records, entries }: LookupPage<Head>,
  { noun, isOwed }: Question<Head>,
  fault: Fault,
): void {
  const owed = new Set(records.filter(isOwed).map(({ index }) => index));
  for (const { index } of entries) {
    if (!owed.delete(index))
      fault("entry-unlisted", `returned entry ${index}, which its index does not list for the ${noun}`);
  }
  const [missing] = owed;
  if (missing !== undefined)
    fault("page-cut", `lists entry ${missing} for the ${noun}, but withheld it from the page`);
}

function ascendWithin(items: readonly Pick<BucketRecord, "index">[], from: number, end: number): boolean {
  return items.every(({ index }, i) => index > (items[i - 1]?.index ?? from - 1) && index < end);
}

function isHashOf(leaf: Uint8Array, hash: Uint8Array | undefined): boolean {
  return hash !== undefined && equalBytes(hashLeaf(leaf), hash);
}
