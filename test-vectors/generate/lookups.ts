import { base64, flipLastBit, hash, hex, join, NOON, REFERENCE, SERVICE } from "./cast.ts";
import { bodyWith, envelopeOf, headerWith, TOKEN_REFERENCE } from "./envelope.ts";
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
const NEIGHBOUR = flipLastBit(REFERENCE);
const UNUSED = REFERENCE.map((byte) => byte ^ 0xff);

// Leaves 0, 3 and 6 are indexes. The token's receipts are 1, 4 and 5; leaf 2 only shares their bucket.
const leaves: Uint8Array[] = [];
const records: BucketRecord[] = [];
for (const [index, reference] of [null, REFERENCE, NEIGHBOUR, null, REFERENCE, REFERENCE, null].entries()) {
  if (!reference) {
    leaves.push(indexLeaf(NOON + index, BITS, rootOf(chainsOf(records, BITS))));
    continue;
  }
  const envelope = await envelopeOf({
    header: headerWith([TOKEN_REFERENCE, reference]),
    body: bodyWith({ "action-input-hash": hash(`{"order":${index}}`) }),
    info: ["sello/0.1.0/receipt", SERVICE, reference],
  });
  leaves.push(receiptLeaf(NOON + index, envelope));
  records.push({ reference, index });
}

interface Page {
  /** The leaves whose records it lists. */
  listed: number[];
  /** The leaves that it returns. By default, those listed that are the token's. */
  returned?: number[];
  next?: number;
  isLater?: boolean;
  size?: number;
  indexAt?: number;
  bucketFor?: Uint8Array;
  witnesses?: string[];
  alterLeaf?(leaf: Uint8Array): Uint8Array;
  alterProof?(proof: Uint8Array[]): Uint8Array[];
}

/** A reply in the log's own JSON. */
function page({
  listed,
  returned = listed.filter((index) => index !== 2),
  size = 7,
  indexAt = size - 1,
  ...rest
}: Page): object {
  const { next, isLater, bucketFor = REFERENCE, witnesses = ["w1", "w2"], alterLeaf, alterProof } = rest;
  const tree = leaves.slice(0, size);
  const leafAt = (index: number): Uint8Array => tree[index] as Uint8Array;
  const text = checkpointText(tree);
  const chains = chainsOf(
    records.filter(({ index }) => index < indexAt),
    BITS,
  );
  const bucket = bucketOf(bucketFor, BITS);
  const head = {
    checkpoint: signedNote(text) + witnesses.map((name) => cosignature(text, name, 1)).join(""),
    indexLeaf: base64(leafAt(indexAt)),
    bucket: { chain: base64(chains[bucket] as Uint8Array), path: base64(...proofOf(chains, [bucket])) },
  };
  const proven = [...new Set(isLater ? returned : [...returned, indexAt])].sort((a, b) => a - b);
  const proof = proofOf(tree, proven);
  return {
    head: isLater ? undefined : head,
    records: base64(...listed.map((index) => join(index === 2 ? NEIGHBOUR : REFERENCE, u64(index)))),
    entries: returned.map((index) => ({ index, leaf: base64(alterLeaf?.(leafAt(index)) ?? leafAt(index)) })),
    proof: {
      leaves: base64(...proven.map((index) => join(leafHash(leafAt(index)), u64(index)))),
      hashes: base64(...(alterProof?.(proof) ?? proof)),
    },
    next,
  };
}

function lookup(
  name: string,
  pages: Page[],
  included: number[],
  faults: string[] = [],
  unproven: number[] = [],
): Case {
  return { name, input: { replies: pages.map(page) }, expected: { included, unproven, faults } };
}

const listed = [1, 2, 4, 5];
const firstHalf = { listed: [1, 2], next: 4 };

export const lookups: Suite = {
  name: "lookups",
  operation:
    "Look `reference` up in the first log of `policy`, which answers each request with the next of `replies`. The age of cosignatures is not judged. Give the indexes of the returned entries, as `included` or `unproven`, and the `faults` found. The answer is complete only if nothing is unproven and there is no fault.",
  common: { policy: POLICY, reference: hex(REFERENCE) },
  cases: [
    lookup("an honest answer", [{ listed }], [1, 4, 5]),
    lookup("an honest answer in two pages", [firstHalf, { listed: [4, 5], isLater: true }], [1, 4, 5]),
    {
      ...lookup("an honest none", [], []),
      input: { reference: hex(UNUSED), replies: [page({ listed: [], bucketFor: UNUSED })] },
    },
    lookup("the first receipt dropped", [{ listed: [2, 4, 5] }], [4, 5], ["receipt-withheld"]),
    lookup("a middle receipt dropped", [{ listed: [1, 2, 5] }], [1, 5], ["receipt-withheld"]),
    lookup("the last receipt dropped", [{ listed: [1, 2, 4] }], [1, 4], ["receipt-withheld"]),
    lookup("a false none", [{ listed: [] }], [], ["false-none"]),
    lookup("a none from an empty bucket", [{ listed: [], bucketFor: UNUSED }], [], ["index-proof-invalid"]),
    lookup("a receipt listed but not returned", [{ listed, returned: [1, 5] }], [1, 5], ["page-cut"]),
    lookup(
      "an empty page that promises more",
      [firstHalf, { listed: [], isLater: true, next: 5 }],
      [1],
      ["page-cut"],
    ),
    lookup("a page that goes back", [firstHalf, { listed, isLater: true }], [1], ["page-disordered"]),
    lookup("another token's receipt", [{ listed, returned: listed }], listed, ["entry-unlisted"]),
    lookup("an older index leaf", [{ listed: [1, 2], indexAt: 3 }], [1], ["index-not-last"]),
    lookup("a checkpoint that ends in a receipt", [{ listed: [1, 2], size: 5 }], [1], ["index-missing"]),
    lookup("altered entries", [{ listed, alterLeaf: flipLastBit }], [], [], [1, 4, 5]),
    lookup(
      "a false proof",
      [{ listed, alterProof: (proof) => proof.map(flipLastBit) }],
      [],
      ["proof-invalid"],
      [1, 4, 5],
    ),
    refused("quorum-missing", "too few witnesses", { replies: [page({ listed, witnesses: ["w1"] })] }),
    refused("reply-malformed", "no head", { replies: [page({ listed: [], isLater: true })] }),
    refused("reply-malformed", "a record cut short", {
      replies: [{ ...page({ listed: [] }), records: base64(REFERENCE) }],
    }),
  ],
};
