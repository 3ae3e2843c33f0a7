import { RFC9162 } from "@transmute/rfc9162";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { utf8 } from "../../src/crypto/bytes.ts";
import { appendLeafHash, frontierRoot, readFrontier } from "../../src/tlog/frontier.ts";
import {
  hashLeaf,
  proveConsistency,
  proveInclusion,
  readRoot,
  verifyConsistency,
  verifyInclusion,
} from "../../src/tlog/merkle.ts";
import { digest, flipped, hex, unbase64, unhex } from "../receipt/fixtures.ts";
import { publicJson } from "../support/public-data.ts";
import { leafOf, naiveTree, range, treeOf } from "./naive-tree.ts";

const tree = treeOf(range(70).map((i) => leafOf(`entry ${i}`)));
const at = (indexes: number[], from = tree) => indexes.map((index) => ({ index, hash: from.leaf(index) }));

/** The proof with each hash changed, cut, dropped or swapped, and with one too many. */
const mutations = (proof: Uint8Array[]) => [
  ...proof.flatMap((hash, i) => [
    proof.with(i, flipped(hash)),
    proof.with(i, hash.subarray(1)),
    proof.toSpliced(i, 1),
  ]),
  ...proof.slice(1).map((hash, i) => proof.with(i, hash).with(i + 1, proof[i])),
  [...proof, digest()],
  [digest(), ...proof],
];

describe("the public RFC 6962 cases", () => {
  const hashes = (proof: string[] | null) => (proof ?? []).map(unbase64);

  test("give the same roots", async (context) => {
    const { leavesHex, rootsHexBySize } = publicJson(context, "tlog/rfc6962.json");
    const read = treeOf(leavesHex.map((leaf: string) => hashLeaf(unhex(leaf)))).reader(8);
    expect((await Promise.all(range(9).map((size) => readRoot(size, read)))).map(hex)).toEqual(
      rootsHexBySize,
    );
  });

  test("get the same verdict on all 98 inclusion proofs", (context) => {
    const { inclusion } = publicJson(context, "tlog/rfc6962.json");
    expect(inclusion).toHaveLength(98);
    for (const { file, leafIdx, leafHash, treeSize, root, proof, wantErr } of inclusion) {
      const leaves = [{ index: leafIdx, hash: unbase64(leafHash) }];
      expect(verifyInclusion(leaves, { size: treeSize, root: unbase64(root) }, hashes(proof)), file).toBe(
        !wantErr,
      );
    }
  });

  test("get the same verdict on all 98 consistency proofs, except that any tree extends the empty one", (context) => {
    const { consistency } = publicJson(context, "tlog/rfc6962.json");
    expect(consistency).toHaveLength(98);
    const differing = consistency.filter(
      ({ size1, root1, size2, root2, proof, wantErr }) =>
        verifyConsistency(
          { size: size1, root: unbase64(root1) },
          { size: size2, root: unbase64(root2) },
          hashes(proof),
        ) === wantErr,
    );
    // Their verifier refuses every proof from size 0. A witness must accept `old 0`.
    expect(differing.map(({ file }) => file)).toEqual([
      "additional/size1-is-zero-and-size2-is-not-zero.json",
    ]);
  });
});

describe("against RFC 6962's definitions", () => {
  test("every root and audit path up to 40 leaves is the same, and no changed proof holds", async () => {
    for (const size of range(41)) {
      const head = tree.head(size);
      expect(hex(await readRoot(size, tree.reader(size)))).toBe(hex(head.root));
      for (const index of range(size)) {
        const proof = await proveInclusion([index], size, tree.reader(size));
        expect(proof.map(hex)).toEqual(tree.path(index, size).map(hex));
        expect(
          range(size + 2).filter((i) => verifyInclusion([{ index: i, hash: tree.leaf(index) }], head, proof)),
        ).toEqual([index]);
        expect(mutations(proof).some((changed) => verifyInclusion(at([index]), head, changed))).toBe(false);
      }
    }
  });

  test("every consistency proof up to 40 leaves is the same, and no changed proof or root holds", async () => {
    for (const size of range(41)) {
      for (const oldSize of range(size + 1)) {
        const [old, head] = [tree.head(oldSize), tree.head(size)];
        const proof = await proveConsistency(oldSize, size, tree.reader(size));
        expect(proof.map(hex)).toEqual(oldSize === 0 ? [] : tree.consistency(oldSize, size).map(hex));
        expect(verifyConsistency(old, head, proof)).toBe(true);
        expect(mutations(proof).some((changed) => verifyConsistency(old, head, changed))).toBe(false);
        expect(verifyConsistency({ ...old, root: flipped(old.root) }, head, proof)).toBe(false);
        expect(verifyConsistency(old, { ...head, root: flipped(head.root) }, proof)).toBe(
          oldSize === 0 && size > 0,
        );
        expect(verifyConsistency(head, old, proof)).toBe(oldSize === size);
      }
    }
  });

  test("every set of leaves up to 9 has a proof of just the hashes it lacks, which proves nothing else", async () => {
    for (const size of range(10)) {
      for (let set = 1; set < 2 ** size; set++) {
        const indexes = range(size).filter((i) => set & (1 << i));
        const [leaves, head] = [at(indexes), tree.head(size)];
        const proof = await proveInclusion(indexes, size, tree.reader(size));
        const paths = indexes.flatMap((index) => tree.path(index, size).map(hex));
        const derivable = indexes.flatMap((i) =>
          range(5).map((level) => {
            const start = i - (i % 2 ** level);
            return hex(tree.hash(start, Math.min(size, start + 2 ** level)));
          }),
        );
        expect(proof.map(hex).sort()).toEqual(
          [...new Set(paths)].filter((hash) => !derivable.includes(hash)).sort(),
        );
        expect(verifyInclusion(leaves, head, proof)).toBe(true);
        expect(mutations(proof).some((changed) => verifyInclusion(leaves, head, changed))).toBe(false);
        const forged = leaves.flatMap((leaf, i) => [
          leaves.with(i, { ...leaf, hash: flipped(leaf.hash) }),
          leaves.toSpliced(i, 1),
        ]);
        expect(forged.some((others) => verifyInclusion(others, head, proof))).toBe(false);
      }
    }
  });

  test("proofs are right in trees far past 2^32 leaves", () =>
    fc.assert(
      fc.asyncProperty(
        fc.uniqueArray(fc.integer({ min: 2 ** 32 - 2, max: Number.MAX_SAFE_INTEGER }), {
          minLength: 4,
          maxLength: 4,
        }),
        async (numbers) => {
          const [a, b, oldSize, size] = numbers.sort((x, y) => x - y);
          const huge = naiveTree(new Map([a, b, oldSize].map((index) => [index, leafOf(`${index}`)])));
          const [read, head] = [huge.reader(size), huge.head(size)];
          const path = await proveInclusion([b], size, read);
          expect(path.map(hex)).toEqual(huge.path(b, size).map(hex));
          expect(verifyInclusion(at([b], huge), head, path)).toBe(true);
          expect(verifyInclusion([{ index: b - 2 ** 32, hash: huge.leaf(b) }], head, path)).toBe(false);
          expect(verifyInclusion(at([a, b], huge), head, await proveInclusion([a, b], size, read))).toBe(
            true,
          );
          const proof = await proveConsistency(oldSize, size, read);
          expect(proof.map(hex)).toEqual(huge.consistency(oldSize, size).map(hex));
          expect(verifyConsistency(huge.head(oldSize), head, proof)).toBe(true);
          const frontier = await readFrontier(oldSize, read);
          appendLeafHash(frontier, huge.leaf(oldSize));
          expect(hex(frontierRoot(frontier))).toBe(hex(huge.hash(0, oldSize + 1)));
        },
      ),
      { numRuns: 40 },
    ));
});

test.for([1, 2, 7, 16, 21])("@transmute/rfc9162 has the same root and paths at %i leaves", async (size) => {
  const entries = range(size).map((i) => utf8(`entry ${i}`));
  expect(hex(await readRoot(size, tree.reader(size)))).toBe(hex(await RFC9162.MTH(entries)));
  for (const index of range(size))
    expect((await proveInclusion([index], size, tree.reader(size))).map(hex)).toEqual(
      (await RFC9162.PATH(index, entries)).map(hex),
    );
});

test.for([[[]], [[1, 0]], [[1, 1]], [[-1]], [[0.5]], [[2]], [[Number.NaN]]])(
  "the leaves %j of two are neither proved nor verified",
  ([indexes]) => {
    expect(() => proveInclusion(indexes, 2, tree.reader(2))).toThrow(RangeError);
    for (const proof of [[], [tree.leaf(0)], [tree.leaf(1)]])
      expect(verifyInclusion(at(indexes), tree.head(2), proof)).toBe(false);
  },
);
