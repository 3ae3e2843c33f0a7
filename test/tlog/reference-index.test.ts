import fc from "fast-check";
import { expect, test } from "vitest";
import { IndexTree } from "../../src/tlog/index-tree.ts";
import { decodeLeaf, encodeLeaf, type Leaf } from "../../src/tlog/leaf.ts";
import { bucketOf, verifyBucket } from "../../src/tlog/reference-index.ts";
import { codeOf, digest, filled, flipped, hex, unhex } from "../receipt/fixtures.ts";
import { leafOf, range, treeOf } from "./naive-tree.ts";

const reference = fc.nat(40).map((n) => digest(`token ${n}`));
const naiveBucket = (bytes: Uint8Array, bits: number) =>
  Number(BigInt(`0x${hex(bytes)}`) >> BigInt(256 - bits));

test("a bucket is the reference's first bits", () =>
  fc.assert(
    fc.property(
      reference,
      fc.integer({ min: 8, max: 20 }),
      (bytes, bits) => bucketOf(bytes, bits) === naiveBucket(bytes, bits),
    ),
  ));

test("the index equals one built from its definition after every batch, and proves only true chains", () =>
  fc.assert(
    fc.property(
      fc.integer({ min: 8, max: 9 }),
      fc.array(fc.array(reference), { minLength: 1, maxLength: 3 }),
      (bits, batches) => {
        const index = new IndexTree(bits);
        const chains = range(2 ** bits).map(() => filled(32, 0));
        let leaf = 2 ** 32 - 3;
        for (const batch of batches) {
          for (const bytes of batch) {
            const bucket = naiveBucket(bytes, bits);
            chains[bucket] = digest(
              Uint8Array.of(2),
              chains[bucket],
              bytes,
              unhex((++leaf).toString(16).padStart(16, "0")),
            );
            index.add({ reference: bytes, index: leaf });
          }
          const naive = treeOf(chains.map(leafOf));
          const head = { bits, root: naive.hash(0, 2 ** bits) };
          expect(hex(index.root())).toBe(hex(head.root));
          for (const bucket of [0, 2 ** bits - 1, ...batch.map((bytes) => naiveBucket(bytes, bits))]) {
            const proof = index.prove(bucket);
            expect(proof).toEqual({ chain: chains[bucket], path: naive.path(bucket, 2 ** bits) });
            expect(verifyBucket(bucket, proof, head)).toBe(true);
            expect(verifyBucket(bucket, { ...proof, chain: flipped(proof.chain) }, head)).toBe(false);
            expect(verifyBucket(bucket, proof, { ...head, bits: bits + 1 })).toBe(false);
          }
        }
      },
    ),
    { numRuns: 15 },
  ));

test("an empty bucket's proof does not pass for a full one's", () => {
  const index = new IndexTree(8);
  index.add({ reference: filled(32, 6), index: 1 });
  expect(verifyBucket(6, index.prove(7), { bits: 8, root: index.root() })).toBe(false);
});

test("a leaf is read back as written, and any bytes give a leaf or a code", () => {
  const time = fc.integer({ min: 1, max: 253_402_300_799_999 });
  const leaf = fc.oneof(
    fc.record({ type: fc.constant("receipt"), time, envelope: fc.uint8Array({ minLength: 1 }) }),
    fc.record({ type: fc.constant("index"), time, bits: fc.integer({ min: 8, max: 20 }), root: reference }),
  );
  fc.assert(
    fc.property(leaf, fc.nat(9), fc.nat(255), (value, at, byte) => {
      expect(decodeLeaf(encodeLeaf(value as Leaf))).toEqual(value);
      const changed = encodeLeaf(value as Leaf).with(at, byte);
      const code = codeOf(() => expect(encodeLeaf(decodeLeaf(changed))).toEqual(changed));
      expect(["ok", "leaf-malformed", "time-invalid"]).toContain(code);
    }),
  );
});
