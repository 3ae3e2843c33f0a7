import { base64, flipLastBit, hash, join, NOON } from "./cast.ts";
import { envelopeOf, headerWith, TOKEN_REFERENCE } from "./envelope.ts";
import {
  type BucketRecord,
  bucketOf,
  chainsOf,
  checkpointText,
  cosignature,
  indexLeaf,
  leafHash,
  POLICY,
  proofOf,
  receiptLeaf,
  rootOf,
  signedNote,
  u64,
} from "./model-log.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const BITS = 8;
const inBucket = (bucket: number, name: string): Uint8Array =>
  join(Uint8Array.of(bucket), hash(name).subarray(1));

// Leaves 0 and 7 are indexes. Under 010 are leaves 1, 3 and 5, of two references in bucket 64.
// Under 011 are leaves 2 and 6, in buckets 96 and 127. Leaf 4 is under 1.
const records: BucketRecord[] = [
  inBucket(64, "a"),
  inBucket(96, "b"),
  inBucket(64, "c"),
  inBucket(200, "d"),
  inBucket(64, "a"),
  inBucket(127, "e"),
].map((reference, i) => ({ reference, index: i + 1 }));
const chains = chainsOf(records, BITS);
const leaves = [indexLeaf(NOON, BITS, rootOf(chainsOf([], BITS)))];
for (const { reference, index } of records)
  leaves.push(
    receiptLeaf(NOON + index, await envelopeOf({ header: headerWith([TOKEN_REFERENCE, reference]) })),
  );
const LAST = leaves.push(indexLeaf(NOON + 7, BITS, rootOf(chains))) - 1;

const leafAt = (index: number): Uint8Array => leaves[index] as Uint8Array;
const text = checkpointText(leaves);
const head = {
  checkpoint: signedNote(text) + cosignature(text, "w1", 1) + cosignature(text, "w2", 1),
  indexLeaf: base64(leafAt(LAST)),
};
const packed = (indexes: number[]): string =>
  base64(
    ...records.filter(({ index }) => indexes.includes(index)).map((r) => join(r.reference, u64(r.index))),
  );

/** @param listed The leaves whose records are given, each with its bucket. */
function crowd(
  buckets: number[],
  listed: number[] = [],
  chainOf = (bucket: number) => chains[bucket] as Uint8Array,
): object {
  const within = (bucket: number): number[] =>
    listed.filter((index) => bucketOf((records[index - 1] as BucketRecord).reference, BITS) === bucket);
  return {
    ...head,
    path: base64(...proofOf(leaves, [LAST])),
    buckets: buckets.map((bucket) => ({
      bucket,
      chain: base64(chainOf(bucket)),
      records: packed(within(bucket)),
    })),
    hashes: base64(...proofOf(chains, buckets)),
  };
}

const counted = (name: string, reply: object, halves: number[]): Case => ({
  name,
  input: { reply },
  expected: { halves },
});
const falseCrowd = (name: string, reply: object): Case => refused("crowd-invalid", name, { reply });

const crowds: Suite = {
  name: "private-crowds",
  operation:
    "The first log of `policy` gives `reply` when asked for the crowd of `prefix`. Give how many references it proves to be under each of the prefix's `halves`.",
  common: { policy: POLICY, prefix: "01" },
  cases: [
    counted("a chain alone counts once", crowd([64, 96, 127]), [1, 2]),
    counted("records count each reference once", crowd([64, 96, 127], [1, 3, 5]), [2, 2]),
    counted("an understatement", crowd([96]), [0, 1]),
    counted("nothing shown", crowd([]), [0, 0]),
    falseCrowd("some of a bucket's records", crowd([64], [1, 3])),
    falseCrowd("an empty bucket", crowd([64, 65])),
    falseCrowd("a bucket of another prefix", crowd([64, 200])),
    falseCrowd("a bucket twice", crowd([96, 96])),
    falseCrowd(
      "an invented chain",
      crowd([65], [], () => hash("invented")),
    ),
    falseCrowd("an older index leaf", {
      ...crowd([]),
      indexLeaf: base64(leafAt(0)),
      path: base64(...proofOf(leaves, [0])),
    }),
  ],
};

interface Page {
  listed: number[];
  returned?: number[];
  next?: number;
  isLater?: boolean;
  /** The prefix whose node the head proves. */
  nodeOf?: string;
  alterLeaf?(leaf: Uint8Array): Uint8Array;
}

function page({ listed, returned = listed, next, isLater, nodeOf = "01", alterLeaf }: Page): object {
  const level = BITS - nodeOf.length;
  const first = Number.parseInt(nodeOf.padEnd(BITS, "0"), 2);
  const node = {
    hash: base64(rootOf(chains.slice(first, first + 2 ** level))),
    path: base64(...proofOf(chains, [first]).slice(level)),
  };
  const proven = isLater ? returned : [...returned, LAST];
  return {
    head: isLater ? undefined : { ...head, node },
    records: packed(listed),
    entries: returned.map((index) => ({ index, leaf: base64(alterLeaf?.(leafAt(index)) ?? leafAt(index)) })),
    proof: {
      leaves: base64(...proven.map((index) => join(leafHash(leafAt(index)), u64(index)))),
      hashes: base64(...proofOf(leaves, proven)),
    },
    next,
  };
}

function lookup(
  name: string,
  prefix: string,
  pages: Page[],
  included: number[],
  faults: string[] = [],
  unproven: number[] = [],
): Case {
  return { name, input: { prefix, replies: pages.map(page) }, expected: { included, unproven, faults } };
}

const listed = [1, 2, 3, 5, 6];
const all = [1, 2, 3, 4, 5, 6];

const lookups: Suite = {
  name: "private-lookups",
  operation: "As `lookups`, for every receipt under `prefix`.",
  common: { policy: POLICY },
  cases: [
    lookup("an honest answer", "01", [{ listed }], listed),
    lookup("the empty prefix", "", [{ listed: all, nodeOf: "" }], all),
    lookup("one bucket", "01000000", [{ listed: [1, 3, 5], nodeOf: "01000000" }], [1, 3, 5]),
    lookup("an honest none", "00", [{ listed: [], nodeOf: "00" }], []),
    lookup(
      "three pages, one of them empty",
      "01",
      [
        { listed: [1, 2, 3], next: 4 },
        { listed: [], isLater: true, next: 5 },
        { listed: [5, 6], isLater: true },
      ],
      listed,
    ),
    lookup("a receipt dropped", "01", [{ listed: [1, 2, 5, 6] }], [1, 2, 5, 6], ["receipt-withheld"]),
    lookup("a whole bucket dropped", "01", [{ listed: [2, 6] }], [2, 6], ["receipt-withheld"]),
    lookup("a false none", "01", [{ listed: [] }], [], ["false-none"]),
    lookup("a none from another prefix", "01", [{ listed: [], nodeOf: "00" }], [], ["index-proof-invalid"]),
    lookup("a receipt listed but not returned", "01", [{ listed, returned: [1, 2] }], [1, 2], ["page-cut"]),
    lookup("another prefix's receipt", "01", [{ listed: all }], listed, ["entry-unlisted"]),
    lookup("an empty page that does not move on", "01", [{ listed: [], next: 0 }], [], ["page-cut"]),
    lookup("altered entries", "01", [{ listed, alterLeaf: flipLastBit }], [], [], listed),
  ],
};

export const privateLookups: Suite[] = [crowds, lookups];
