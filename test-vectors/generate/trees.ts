import { hash, hex, join, NOON, unhex, zeros } from "./cast.ts";
import { envelopeOf } from "./envelope.ts";
import { bucketOf, chainsOf, indexLeaf, leafHash, proofOf, receiptLeaf, rootOf } from "./model-log.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const envelope = await envelopeOf();
const root = hash("an index root");
const LAST_TIME = 253_402_300_799_999;

function leaf(name: string, bytes: Uint8Array, fields: object): Case {
  return { name, input: { leaf: hex(bytes) }, expected: { ...fields, hash: hex(leafHash(bytes)) } };
}
const index = (name: string, time: number, bits: number): Case =>
  leaf(name, indexLeaf(time, bits, root), { type: "index", time, bits, root: hex(root) });
const badLeaf = (code: string, name: string, bytes: Uint8Array): Case =>
  refused(code, name, { leaf: hex(bytes) });

export const leaves: Suite = {
  name: "leaves",
  operation: "Decode `leaf`. Give its fields and its leaf hash.",
  cases: [
    leaf("a receipt", receiptLeaf(NOON, envelope), { type: "receipt", time: NOON, envelope: hex(envelope) }),
    index("the first time and the fewest bits", 1, 8),
    index("the last time and the most bits", LAST_TIME, 20),
    badLeaf("time-invalid", "time zero", indexLeaf(0, 16, root)),
    badLeaf("time-invalid", "the year 10000", indexLeaf(LAST_TIME + 1, 16, root)),
    badLeaf("leaf-malformed", "7 bits", indexLeaf(NOON, 7, root)),
    badLeaf("leaf-malformed", "21 bits", indexLeaf(NOON, 21, root)),
    badLeaf("leaf-malformed", "a root of 33 bytes", indexLeaf(NOON, 16, zeros(33))),
    badLeaf("leaf-malformed", "no envelope", receiptLeaf(NOON, zeros(0))),
    badLeaf("leaf-malformed", "an unknown type", join(unhex("02"), indexLeaf(NOON, 16, root).subarray(1))),
  ],
};

const starting = (prefix: string): Uint8Array => unhex(prefix.padEnd(64, "5"));
const RECORDS = [
  { reference: starting("abcd"), index: 1 },
  { reference: starting("abce"), index: 2 },
  { reference: starting("0000"), index: 4 },
  { reference: starting("abcd"), index: 2 ** 32 + 5 },
];

function indexed(name: string, bits: number, prefix: string, records = RECORDS): Case {
  const reference = starting(prefix);
  const [chains, bucket] = [chainsOf(records, bits), bucketOf(reference, bits)];
  return {
    name,
    input: {
      bits,
      reference: hex(reference),
      records: records.map((record) => ({ ...record, reference: hex(record.reference) })),
    },
    expected: {
      root: hex(rootOf(chains)),
      bucket,
      chain: hex(chains[bucket] as Uint8Array),
      path: proofOf(chains, [bucket]).map(hex),
    },
  };
}

export const indexes: Suite = {
  name: "indexes",
  operation:
    "Build the reference index of `records` with `bits`. Give its root, and the bucket, chain and audit path of `reference`.",
  cases: [
    indexed("an empty index", 8, "abcd", []),
    indexed("two references in one bucket", 8, "abcd"),
    indexed("the last bucket, empty", 8, "ff"),
    indexed("bits that end within a byte", 12, "abcd"),
    indexed("the default of 16 bits", 16, "abcd"),
  ],
};

function inclusion(
  name: string,
  size: number,
  proven: number[],
  damage?: (proof: Uint8Array[]) => Uint8Array[],
): Case {
  const tree = Array.from({ length: size }, (_, i) => Uint8Array.of(i));
  const proof = proofOf(tree, proven);
  const input = {
    size,
    root: hex(rootOf(tree)),
    leaves: proven.map((at) => ({ index: at, hash: hex(leafHash(Uint8Array.of(at))) })),
    proof: (damage?.(proof) ?? proof).map(hex),
  };
  return { name, input, expected: { valid: !damage } };
}

export const proofs: Suite = {
  name: "inclusion-proofs",
  operation:
    "Say whether `proof` shows all of `leaves` to be in the tree of `size` and `root`. Leaf i of each tree is the one byte i.",
  cases: [
    inclusion("the only leaf", 1, [0]),
    inclusion("one leaf, as in RFC 6962", 7, [3]),
    inclusion("a last leaf with no sibling", 5, [4]),
    inclusion("leaves 1, 2 and 6 of 7", 7, [1, 2, 6]),
    inclusion("siblings and a distant leaf", 21, [4, 5, 20]),
    inclusion("every leaf", 5, [0, 1, 2, 3, 4]),
    inclusion("a hash too few", 7, [1, 2, 6], (proof) => proof.slice(0, -1)),
    inclusion("a hash too many", 7, [1, 2, 6], (proof) => [...proof, zeros(32)]),
    inclusion("hashes out of order", 7, [1, 2, 6], (proof) => proof.toReversed()),
    inclusion("leaves out of order", 7, [2, 1], (proof) => proof),
    inclusion("a leaf twice", 7, [1, 1], (proof) => proof),
    inclusion("a leaf past the end", 7, [7], (proof) => proof),
    inclusion("no leaves", 7, [], (proof) => proof),
  ],
};
