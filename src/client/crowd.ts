import { equalBytes } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { hashLeaf, verifyInclusion } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { nodeOfPrefix } from "../tlog/prefix.ts";
import { bucketOf, countReferences, EMPTY_CHAIN, extendChain } from "../tlog/reference-index.ts";
import { verifyWitnessedCheckpoint } from "../tlog/witnessed.ts";
import { decodeIndexLeaf } from "./answer.ts";
import { type CrowdQuery, type LogApi, privateUnsupported } from "./log-api.ts";

interface Crowd {
  /** How many references each half of the prefix is proven to hold. It may hold more. */
  halves: [number, number];
  /** The index's. No prefix is longer. */
  bits: number;
}

/** Asks how many references a prefix's halves hold. The log's word is not enough: a false "many" would draw out another bit. */
export async function countCrowd(api: LogApi, log: TrustedLog, query: CrowdQuery): Promise<Crowd> {
  if (!api.crowd) throw privateUnsupported(log.url);
  const { checkpoint, indexLeaf, path, buckets, hashes } = await api.crowd(query);
  const head = verifyWitnessedCheckpoint(checkpoint, log);
  const invalid = (problem: string): SelloError =>
    new SelloError(
      "crowd-invalid",
      `${log.url} gave a false count of the references under a prefix, so nothing narrower was asked: ${problem}`,
    );
  const leaf = decodeIndexLeaf(indexLeaf);
  if (!leaf || !verifyInclusion([{ index: head.size - 1, hash: hashLeaf(indexLeaf) }], head, path))
    throw invalid("its index is not the last leaf of its checkpoint");
  const { bits, root } = leaf;
  const chains = buckets.map(({ bucket, chain }) => ({ index: bucket, hash: hashLeaf(chain) }));
  if (chains.length > 0 && !verifyInclusion(chains, { size: 2 ** bits, root }, hashes))
    throw invalid("its buckets are not those of its index");

  const { level, index } = nodeOfPrefix(query.prefix, bits);
  const halves: Crowd["halves"] = [0, 0];
  for (const { bucket, chain, records } of buckets) {
    if (level < 1 || bucket >> level !== index || equalBytes(chain, EMPTY_CHAIN))
      throw invalid(`bucket ${bucket} is empty, or in neither half`);
    const areItsOwn =
      records.every(({ reference }) => bucketOf(reference, bits) === bucket) &&
      equalBytes(records.reduce(extendChain, EMPTY_CHAIN), chain);
    if (records.length > 0 && !areItsOwn) throw invalid(`the records of bucket ${bucket} are not its own`);
    halves[((bucket >> (level - 1)) & 1) as 0 | 1] += Math.max(1, countReferences(records));
  }
  return { halves, bits };
}
