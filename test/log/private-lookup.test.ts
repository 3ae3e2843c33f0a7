import fc from "fast-check";
import { expect, test } from "vitest";
import { lookUpPrefix } from "../../src/client/prefix-lookup.ts";
import { sha256Text } from "../../src/crypto/primitives.ts";
import { IndexTree } from "../../src/tlog/index-tree.ts";
import { hashOfChains, hasPrefix, nodeOfPrefix } from "../../src/tlog/prefix.ts";
import { servedLog } from "../support/logs.ts";
import { envelope } from "./fixtures.ts";

test("the chains under a prefix hash to its node of the index tree", () => {
  const references = fc.array(fc.uint8Array({ minLength: 32, maxLength: 32 }), { maxLength: 40 });
  fc.assert(
    fc.property(references, fc.stringMatching(/^[01]{0,8}$/), (all, prefix) => {
      const tree = new IndexTree(8);
      for (const [index, reference] of all.entries()) tree.add({ reference, index });
      const node = nodeOfPrefix(prefix, 8);
      const firsts = all
        .map(([first]) => first)
        .filter((first) => first.toString(2).padStart(8, "0").startsWith(prefix));
      const buckets = [...new Set(firsts)].sort((a, b) => a - b);
      expect(tree.occupied(node, 3)).toEqual(buckets.slice(0, 3));
      const chains = new Map(buckets.map((bucket) => [bucket, tree.chain(bucket)]));
      expect([...hashOfChains(chains, node.level)]).toEqual([...tree.hashOf(node)]);
    }),
    { seed: 8 },
  );
});

test("a prefix's pages hold exactly its receipts, whether it has few buckets or thousands, while the log grows", async () => {
  const { api, client, policy } = await servedLog();
  const placed: { reference: Uint8Array; index: number }[] = [];
  async function append(references: Uint8Array[]) {
    const { results } = await api.append(references.map((reference) => envelope({ reference })));
    placed.push(
      ...references.map((reference, i) => ({ reference, index: (results[i] as { index: number }).index })),
    );
  }
  // Over 4,096 buckets under 1, with a stretch of none between them, and one busy reference under 0.
  const under1 = (i: number) => sha256Text(String(i)).map((byte, at) => (at === 0 ? byte | 128 : byte));
  await append(Array.from({ length: 4095 }, (_, i) => under1(i)));
  await append(Array(4096).fill(new Uint8Array(32)));
  await append(Array.from({ length: 600 }, (_, i) => under1(-1 - i)));

  for (const prefix of ["", "1", "11", "0", "0".repeat(16), "01"]) {
    const owed = placed.filter(({ reference }) => hasPrefix(reference, prefix)).map(({ index }) => index);
    const { pages, faults } = await lookUpPrefix(client, policy.logs[0], prefix);
    await append([sha256Text(`meanwhile ${prefix}`)]);
    const found: number[] = [];
    for await (const page of pages)
      found.push(...page.filter(({ included }) => included).map(({ index }) => index));
    expect([prefix, [...faults.keys()], found]).toEqual([prefix, [], owed]);
  }
});

test.each([
  ["entries", "prefix must be given as bits"],
  ["entries?prefix=ab", "prefix must be given as bits"],
  ["entries?prefix=000000000", "at most 8 bits"],
  ["entries?prefix=0&size=99", "past the 1 leaves"],
  ["crowd?prefix=00000000&among=2", "at most 7 bits"],
  ["crowd?prefix=0&among=1001", "from 1 to 1000"],
])("private/%s is refused, with the cause", async (path, cause) => {
  const { endpoint } = await servedLog({ bits: 8 });
  const reply = await fetch(`${endpoint}/private/${path}`);
  expect([reply.status, await reply.text()]).toEqual([400, expect.stringContaining(cause)]);
});
