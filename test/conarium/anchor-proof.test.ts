import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { attestationsOf, graft, mergeNodes, type ProofNode } from "../../src/conarium/anchor/proof.ts";
import { decodeNode, decodeProof, encodeNode, encodeProof } from "../../src/conarium/anchor/proof-bytes.ts";
import { toHex } from "../../src/crypto/bytes.ts";
import { publicJson, publicPath } from "../support/public-data.ts";
import {
  displayed,
  fork,
  hex,
  inBlock,
  leb,
  pendingAt,
  proofOf,
  rowsOf,
  sha256,
  sized,
  UNKNOWN_NOTARY,
} from "./anchor-servers.ts";

const digest = sha256("document");
const join = (...parts: Buffer[]) => Buffer.concat(parts);

function listed({ message, branches }: ProofNode): object[] {
  return branches.flatMap((branch) => {
    if (branch.kind === "step") return listed(branch.next);
    if (branch.kind === "pending") return { pending: branch.url };
    if (branch.kind === "unknown") return { unknownTag: toHex(branch.tag) };
    return { bitcoinHeight: branch.height, merkleRoot: displayed(Buffer.from(message)) };
  });
}
const setOf = (items: object[]) => new Set(items.map((item) => JSON.stringify(item)));

test("each real proof has its published digest and attestations, and is written back byte for byte", (context) => {
  const published = Object.entries<{ digest: string; attestations: object[] }>(
    publicJson(context, "opentimestamps/expected.json"),
  );
  expect(published).toHaveLength(16);
  for (const [name, { digest, attestations }] of published) {
    const [file = "", row] = name.split("#");
    const path = publicPath(context, file);
    const bytes = row ? Buffer.from(rowsOf(path)[Number(row) - 1].ots, "base64") : readFileSync(path);
    const proof = decodeProof(bytes);
    expect(toHex(proof.root.message), name).toBe(digest);
    expect(setOf(listed(proof.root)), name).toEqual(setOf(attestations));
    expect(toHex(encodeProof(proof)), name).toBe(toHex(bytes));
  }
});

test("the real proof that uses Keccak is read and written back, its unknown attestation included", (context) => {
  const bytes = readFileSync(publicPath(context, "opentimestamps/different-blockchains.txt.ots"));
  const proof = decodeProof(bytes);
  expect(attestationsOf(proof.root, "unknown")).not.toEqual([]);
  expect(toHex(encodeProof(proof))).toBe(toHex(bytes));
});

test.for([
  ["append", "f00164", "61626364"],
  ["prepend", "f10164", "64616263"],
  ["reverse", "f2", "636261"],
  ["hexlify", "f3", "363136323633"],
  ["SHA-1", "02", "a9993e364706816aba3e25717850c26c9cd0d89d"],
  ["RIPEMD-160", "03", "8eb208f7e05d987a9b044a8e98c6b087f15a0bfc"],
  ["SHA-256", "08", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"],
  ["Keccak-256", "67", "4e03657aea45a94fc7d47ba826c8d667c0d1e6e33a64a036ec44f58fa12d6c45"],
] as const)("%s of abc gives its known answer, and leaves abc as it was", ([, operation, answer]) => {
  const node = decodeNode(join(hex(operation), inBlock(1)), Buffer.from("abc"));
  expect(attestationsOf(node, "bitcoin").map(({ message }) => toHex(message))).toEqual([answer]);
  expect(toHex(node.message)).toBe("616263");
});

test.for<[string, Buffer, RegExp]>([
  ["a path of 100,000 operations", join(Buffer.alloc(100_000, 8), inBlock(1)), /more than 1024 operations/],
  ["5,000 branches", fork(...Array(5000).fill(UNKNOWN_NOTARY)), /more than 4096/],
  ["a megabyte", Buffer.alloc(1 << 20, 8), /over the limit/],
  ["a message that doubles", join(Buffer.alloc(40, 0xf3), inBlock(1)), /grows past 4096/],
  ["a message of 4,097 bytes", join(hex("f0"), sized(Buffer.alloc(4065)), inBlock(1)), /grows past 4096/],
  ["a length of terabytes", join(hex("f0"), leb(2 ** 42)), /over its limit/],
  ["an endless integer", join(hex("f0"), Buffer.alloc(99, 0x81)), /too large/],
  ["a padded integer", join(hex("f0810061"), inBlock(1)), /padded/],
  ["an empty argument", join(hex("f000"), inBlock(1)), /adds nothing/],
  ["an unknown operation", join(hex("42"), inBlock(1)), /unknown operation 0x42/],
  ["two fork marks", join(hex("ffff"), inBlock(1)), /unknown operation 0xff/],
  ["no attestation", hex("08"), /cut short/],
  ["bytes after its end", join(inBlock(1), hex("00")), /left over/],
  ["bytes after a height", hex("000588960d73d71901020100"), /left over/],
  ["a terminal escape in a URL", pendingAt("http://127.0.0.1/\x1b[2J"), /forbidden character/],
  ["a user name in a URL", pendingAt("http://name@127.0.0.1"), /forbidden character/],
])("a proof with %s is refused", ([, node, reason]) => {
  expect(() => decodeProof(proofOf(digest, node))).toThrow(reason);
});

test("a proof at the limits of depth and message is read", () => {
  const node = join(hex("f0"), sized(Buffer.alloc(4064)), Buffer.alloc(1023, 0xf2), inBlock(2 ** 40));
  expect(toHex(encodeNode(decodeNode(node, digest)))).toBe(toHex(node));
});

test("another file, version or digest is refused by name", () => {
  const changed = (at: number) => proofOf(digest, inBlock(1)).fill(9, at, at + 1);
  expect(() => decodeProof(changed(3))).toThrow(/header/);
  expect(() => decodeProof(changed(31))).toThrow(/version 9/);
  expect(() => decodeProof(changed(32))).toThrow(/unknown hash/);
});

const operation = fc.oneof(
  fc.constantFrom("02", "03", "08", "67", "f2", "f3", "f00161").map(hex),
  fc
    .tuple(fc.constantFrom("f0", "f1"), fc.uint8Array({ minLength: 1 }))
    .map(([tag, bytes]) => join(hex(tag), sized(Buffer.from(bytes)))),
);
const attestation = fc.oneof(
  fc.nat().map(inBlock),
  fc.constantFrom(pendingAt("a"), pendingAt("b"), UNKNOWN_NOTARY),
);
function nodes(depth: number): fc.Arbitrary<Buffer> {
  const branch =
    depth === 0
      ? attestation
      : fc.oneof(
          attestation,
          fc.tuple(operation, nodes(depth - 1)).map((parts) => join(...parts)),
        );
  return fc.array(branch, { minLength: 1, maxLength: 3 }).map((branches) => fork(...branches));
}
const proofs = nodes(4).map((node) => proofOf(digest, node));

test("any proof is written back as it was read, and no part of one is a proof", () => {
  fc.assert(
    fc.property(proofs, fc.nat(), (bytes, cut) => {
      expect(toHex(encodeProof(decodeProof(bytes)))).toBe(toHex(bytes));
      expect(() => decodeProof(bytes.subarray(0, cut % bytes.length))).toThrow(/cannot be read/);
    }),
  );
});

test("a proof with changed bytes is refused as malformed, or has just that one spelling", () => {
  const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(proofs, changes, (original, edits) => {
      const bytes = Buffer.from(original);
      for (const [at, byte] of edits) bytes[31 + (at % (bytes.length - 31))] = byte;
      let outcome: unknown;
      try {
        outcome = toHex(encodeProof(decodeProof(bytes)));
      } catch (thrown) {
        outcome = (thrown as { code: string }).code;
      }
      expect([toHex(bytes), "proof-malformed"]).toContain(outcome);
    }),
    { numRuns: 1000 },
  );
});

test("a merge has the attestations of both trees, and merging again adds nothing", () => {
  const trees = nodes(3).map((bytes) => decodeNode(bytes, digest));
  fc.assert(
    fc.property(trees, trees, (a, b) => {
      const merged = decodeNode(encodeNode(mergeNodes(a, b)), digest);
      expect(setOf(listed(merged))).toEqual(setOf([...listed(a), ...listed(b)]));
      expect(encodeNode(mergeNodes(merged, b))).toEqual(encodeNode(merged));
    }),
  );
});

test("a calendar's continuation joins the proof at its own message", () => {
  const root = decodeNode(fork(join(hex("02"), pendingAt("a")), join(hex("08"), pendingAt("b"))), digest);
  const grafted = graft(root, decodeNode(inBlock(7), sha256(digest)));
  expect(toHex(encodeNode(grafted))).toBe(
    toHex(fork(join(hex("02"), pendingAt("a")), join(hex("08"), fork(pendingAt("b"), inBlock(7))))),
  );
});
