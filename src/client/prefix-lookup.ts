import { equalBytes } from "../crypto/bytes.ts";
import { verifyInclusion } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { hashOfChains, hasPrefix, nodeOfPrefix } from "../tlog/prefix.ts";
import { bucketOf, EMPTY_CHAIN, extendChain } from "../tlog/reference-index.ts";
import { type Answer, type FoundLeaf, readAnswer } from "./answer.ts";
import { type LogApi, type PrefixHead, privateUnsupported } from "./log-api.ts";

/** The chains of a prefix's buckets that are not empty, verified up to a tree of this size. */
export interface PrefixProgress {
  size: number;
  chains: ReadonlyMap<number, Uint8Array>;
}

export interface PrefixLeaf extends FoundLeaf {
  /** The one under which the log's index lists it. */
  reference: Uint8Array;
}

interface PrefixLookup extends Omit<Answer, "pages"> {
  pages: AsyncGenerator<PrefixLeaf[]>;
  /** After the last page, a later lookup can go on from these, if this one has no faults. */
  chains: PrefixProgress["chains"];
}

/**
 * Asks a log for every receipt under a prefix, and checks that none was left out. It is never told
 * which reference matters, so it cannot ask or check differently for one.
 *
 * @param after What the caller has already. It is for the caller to check that the log has one history.
 */
export async function lookUpPrefix(
  api: LogApi,
  log: TrustedLog,
  prefix: string,
  after: PrefixProgress = { size: 0, chains: new Map() },
): Promise<PrefixLookup> {
  const chains = new Map(after.chains);
  /** Unknown if the index leaf is false, which is a fault already. */
  let bits: number | undefined;
  let listed = new Map<number, Uint8Array>();
  const { head, pages, ...answer } = await readAnswer<PrefixHead>(log, {
    noun: "prefix",
    after: after.size,
    ask: (range) => api.lookupPrefix?.({ prefix, ...range }) ?? Promise.reject(privateUnsupported(log.url)),
    isIndexed({ node: { hash, path } }, leaf) {
      const { level, index } = nodeOfPrefix(prefix, leaf.bits);
      if (level < 0) return false;
      bits = leaf.bits;
      return verifyInclusion([{ index, hash }], { size: 2 ** prefix.length, root: leaf.root }, path);
    },
    isOwed: ({ reference }) => hasPrefix(reference, prefix),
    take(records) {
      listed = new Map();
      for (const record of records) {
        if (!hasPrefix(record.reference, prefix)) continue;
        listed.set(record.index, record.reference);
        if (bits === undefined) continue;
        const bucket = bucketOf(record.reference, bits);
        chains.set(bucket, extendChain(chains.get(bucket) ?? EMPTY_CHAIN, record));
      }
    },
    addsUp: ({ node }) =>
      bits === undefined || equalBytes(hashOfChains(chains, bits - prefix.length), node.hash),
  });

  async function* withReferences(): AsyncGenerator<PrefixLeaf[]> {
    for await (const page of pages) {
      // An entry that is not listed is a fault already.
      yield page.flatMap(({ index, leaf, included }) => {
        const reference = listed.get(index);
        return reference ? { index, leaf, included, reference } : [];
      });
    }
  }
  return { ...answer, pages: withReferences(), chains };
}
