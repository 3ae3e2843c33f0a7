import { equalBytes } from "../crypto/bytes.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { bucketOf, EMPTY_CHAIN, extendChain, verifyBucket } from "../tlog/reference-index.ts";
import { type Answer, type FoundLeaf, readAnswer } from "./answer.ts";
import type { LogApi, LookupHead } from "./log-api.ts";

export type { FoundLeaf };

/** A bucket's chain, verified up to a tree of this size. */
export interface LookupProgress {
  size: number;
  chain: Uint8Array;
}

const START: LookupProgress = { size: 0, chain: EMPTY_CHAIN };

interface Lookup extends Answer {
  /** The bucket's chain at the checkpoint, from which a later lookup can go on if this one has no faults. */
  chain: Uint8Array;
}

/**
 * Asks a log for every receipt under a token reference, and checks that none was left out.
 *
 * @param after What the caller has already. It is for the caller to check that the log has one history.
 */
export async function lookUp(
  api: LogApi,
  log: TrustedLog,
  reference: Uint8Array,
  after: LookupProgress = START,
): Promise<Lookup> {
  let { chain } = after;
  const { head, ...answer } = await readAnswer<LookupHead>(log, {
    noun: "token",
    after: after.size,
    ask: (range) => api.lookup({ reference, ...range }),
    isIndexed: ({ bucket }, leaf) => verifyBucket(bucketOf(reference, leaf.bits), bucket, leaf),
    isOwed: (record) => equalBytes(record.reference, reference),
    take(records) {
      chain = records.reduce(extendChain, chain);
    },
    addsUp: ({ bucket }) => equalBytes(chain, bucket.chain),
  });
  return { ...answer, chain: head.bucket.chain };
}
