import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { esploraBlocks } from "../../src/conarium/anchor/blocks.ts";
import { type AnchorCheckOptions, createAnchorCheck } from "../../src/conarium/anchor/check.ts";
import { checkStamp } from "../../src/conarium/anchor/check-stamp.ts";
import { publicJson, publicPath } from "../support/public-data.ts";
import { tempDir } from "../support/temp-dir.ts";
import {
  BLOCK_TIME,
  blockSource,
  displayed,
  FAULTS,
  fork,
  hex,
  inBlock,
  pendingAt,
  proofOf,
  rowFor,
  rowsOf,
  serve,
  sha256,
  UNKNOWN_NOTARY,
} from "./anchor-servers.ts";

const digest = sha256("receipt");
const hash = `sha256:${digest.toString("hex")}`;
const claim = { log: "opentimestamps", ref: hash, state: "pending" };
const failure = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });
const row = (node: Buffer, more?: object) => rowFor(digest, proofOf(digest, node), more);

/** Block 1 holds the receipt's hash, and block 2 does not. */
async function setUp(sidecar: string | undefined, options: AnchorCheckOptions = {}) {
  const file = join(tempDir(), "chain.jsonl");
  if (sidecar !== undefined) writeFileSync(`${file}.anchors.jsonl`, sidecar);
  const blocks = await blockSource();
  blocks.roots.set(1, displayed(digest)).set(2, "2".repeat(64));
  const sources = [blocks.url, ...(options.blockSource ?? [])];
  const anchors = createAnchorCheck({ ...options, blockSource: sources });
  const check = (anchor: unknown = claim, seq = 1) => anchors.check({ anchor, chain: { seq, hash } }, file);
  return { blocks, check, finish: (count = 1) => anchors.finish({ count, headSeq: count || undefined }) };
}

test("a confirmed head passes and pins the tail, and its block is asked for once", async () => {
  const { check, finish, blocks } = await setUp(row(inBlock(1), { state: "bitcoin", bitcoinBlock: 1 }));
  await check({ ...claim, state: "bitcoin" }, 1);
  await check(null, 2);
  await check({}, 3);
  expect(finish(3)).toEqual({
    anchorSummary: "2/3 anchored, head anchored: yes",
    anchored: 2,
    pending: 0,
    headAnchored: true,
    pinsTail: true,
    warnings: [],
  });
  expect(blocks.asked).toHaveLength(2);
});

test("a pending anchor passes with a warning, and nobody is contacted", async () => {
  const named = await serve((response) => response.end());
  const { check, finish, blocks } = await setUp(row(pendingAt(named.url)));
  await check();
  expect(finish()).toMatchObject({ pending: 1, warnings: [expect.stringContaining("pending")] });
  expect([...blocks.asked, ...named.asked]).toEqual([]);
});

test("an unanchored head is no tail pin, and is 14 when it was required", async () => {
  const [plain, strict] = [
    await setUp(row(inBlock(1))),
    await setUp(row(inBlock(1)), { requireHeadAnchor: true }),
  ];
  await Promise.all([plain.check(), strict.check()]);
  expect(plain.finish(2)).toMatchObject({ headAnchored: false, pinsTail: false });
  expect(() => strict.finish(2)).toThrow(
    expect.objectContaining(failure("anchor-invalid", /head is not anchored/)),
  );
});

test("a chain cut back to an earlier stamp is not pinned by it", async () => {
  const later = sha256("later");
  const { check, finish } = await setUp(
    row(inBlock(1)) + rowFor(later, proofOf(later, pendingAt("a")), { seq: 9 }),
  );
  await check();
  expect(finish()).toMatchObject({
    headAnchored: true,
    pinsTail: false,
    warnings: [expect.stringContaining("seq 9")],
  });
});

test.for([0, 3])(
  "a chain of %i receipts with no anchor is 15, or 14 when its head had to have one",
  async (count) => {
    const [plain, strict] = [await setUp(undefined), await setUp(undefined, { requireHeadAnchor: true })];
    expect(() => plain.finish(count)).toThrow(expect.objectContaining({ code: "anchor-unchecked" }));
    expect(() => strict.finish(count)).toThrow(expect.objectContaining({ code: "anchor-invalid" }));
  },
);

const other = sha256("other");
test.for<[string, string | undefined, unknown, RegExp]>([
  ["has no sidecar", undefined, claim, /no sidecar/],
  ["has only a torn row", row(inBlock(1)).slice(0, 99), claim, /no stamp of.*line 1 is not a stamp/],
  ["has a proof of another digest", rowFor(digest, proofOf(other, inBlock(1))), claim, /is of the digest/],
  [
    "refers to another receipt's sound stamp",
    rowFor(other, proofOf(other, pendingAt("a"))),
    { ref: `sha256:${other.toString("hex")}` },
    /is of the digest/,
  ],
  [
    "has its digest under another hash",
    rowFor(digest, proofOf(digest, inBlock(1)).fill(0x67, 32, 33)),
    claim,
    /is of the digest/,
  ],
  ["has a proof that is not base64", row(inBlock(1), { ots: "?" }), claim, /base64/],
  ["has a proof that is cut short", row(hex("08")), claim, /cut short/],
  ["names a block with another root", row(inBlock(2)), claim, /block 2 has the root/],
  [
    "has a false attestation after a true one",
    row(fork(inBlock(1), inBlock(2))),
    claim,
    /block 2 has the root/,
  ],
  [
    "has a false attestation beside an unknown block",
    row(fork(inBlock(0), inBlock(2))),
    claim,
    /block 2 has the root/,
  ],
  ["has a root of 20 bytes", row(Buffer.concat([hex("02"), inBlock(9)])), claim, /32 bytes/],
  [
    "would cost many requests",
    row(fork(...Array.from({ length: 17 }, (_, i) => inBlock(i)))),
    claim,
    /more than 16/,
  ],
  ["has a sound row before a false last one", row(inBlock(1)) + row(inBlock(2)), claim, /block 2/],
  ["claims Bitcoin with a pending proof", row(pendingAt("a")), { ...claim, state: "bitcoin" }, /is pending/],
  [
    "has a row that claims Bitcoin falsely",
    row(pendingAt("a"), { state: "bitcoin" }),
    claim,
    /reaches no block/,
  ],
  ["has a row that claims an earlier block", row(inBlock(1), { bitcoinBlock: 0 }), claim, /claims block 0/],
  ["is of another log", row(inBlock(1)), { ...claim, log: "rekor" }, /not a reference/],
  ["is not an object", row(inBlock(1)), false, /not a reference/],
])("an anchor that %s is 14", async ([, sidecar, anchor, reason]) => {
  await expect((await setUp(sidecar)).check(anchor)).rejects.toMatchObject(failure("anchor-invalid", reason));
});

test.for<[string, Buffer, RegExp]>([
  ["only unknown attestations", UNKNOWN_NOTARY, /not known here/],
  ["a block that the source does not have, beside a true one", fork(inBlock(1), inBlock(3)), /block 3.*404/],
])("a proof with %s is 15", async ([, node, reason]) => {
  await expect((await setUp(row(node))).check()).rejects.toMatchObject(failure("anchor-unchecked", reason));
});

test("a sidecar saved with a byte order mark, CRLF and blank lines reads as a clean one", async () => {
  const { check, finish } = await setUp(`\ufeff\r\n${row(inBlock(1)).trim()}\r\n\r\n`);
  await check();
  expect(finish()).toMatchObject({ anchored: 1, warnings: [] });
});

test.for(FAULTS)("a block source that %s is 15", async ([, fault, reason]) => {
  const { check, blocks } = await setUp(row(inBlock(1)));
  const elsewhere = await serve(blocks.honest);
  blocks.instead = fault(elsewhere.url);
  await expect(check()).rejects.toMatchObject(failure("anchor-unchecked", reason));
  expect(elsewhere.asked).toEqual([]);
});

test.for([{ height: 5 }, { id: "5".repeat(64) }, { timestamp: 1e18 }, { merkle_root: null }])(
  "a block source that answers with %j is 15",
  async (lie) => {
    const { check, blocks } = await setUp(row(inBlock(1)));
    const block = { merkle_root: displayed(digest), timestamp: 1, ...lie };
    blocks.instead = (response, { url }) =>
      response.end(url?.includes("height") ? "1".repeat(64) : JSON.stringify(block));
    await expect(check()).rejects.toMatchObject(failure("anchor-unchecked", /other than that block/));
  },
);

test("a block source that never finishes its answer is given up", async () => {
  const slow = await serve((response) => response.write("0"));
  await expect(esploraBlocks([slow.url], 50)(1)).rejects.toThrow(/no full answer/);
});

test("one block source cannot pass a proof that another contradicts", async () => {
  const second = await blockSource();
  second.roots.set(1, "1".repeat(64));
  const { check } = await setUp(row(inBlock(1)), { blockSource: [second.url] });
  await expect(check()).rejects.toMatchObject(failure("anchor-unchecked", /disagree/));
});

async function publishedBlocks(context: Parameters<typeof publicJson>[0]) {
  const blocks = await blockSource();
  type Published = { attestations: { bitcoinHeight?: number; merkleRoot: string }[] };
  for (const { attestations } of Object.values<Published>(
    publicJson(context, "opentimestamps/expected.json"),
  ))
    for (const { bitcoinHeight, merkleRoot } of attestations)
      if (bitcoinHeight) blocks.roots.set(bitcoinHeight, merkleRoot);
  return { blockSource: [blocks.url] };
}

test("Conarium's real sidecars hold against their published roots", async (context) => {
  const options = await publishedBlocks(context);
  for (const name of [
    "PRIOR-ART.md",
    "RECEIPT-SPEC.md",
    "CONSENT-BINDING-SPEC.md",
    "dogfood/2026-07-31-anchor",
  ]) {
    const file = publicPath(context, `conarium/docs/${name}`);
    const rows = rowsOf(`${file}.anchors.jsonl`);
    const anchors = createAnchorCheck(options);
    for (const chain of rows) await anchors.check({ anchor: { state: "bitcoin" }, chain }, file);
    expect(anchors.finish({ count: rows.length, headSeq: rows.length })).toMatchObject({
      anchored: rows.length,
      pending: 0,
    });
  }
});

test("Conarium's pending receipt passes with its own proof and fails with the other", async (context) => {
  const options = await publishedBlocks(context);
  const fixture = (name: string) => publicPath(context, `conarium/test/fixtures/ots/${name}`);
  const [receipt] = rowsOf(fixture("chain-pending.jsonl"));
  const checkWith = (name: string) => {
    const anchors = join(tempDir(), "anchors.jsonl");
    writeFileSync(anchors, rowFor(hex(receipt.chain.hash.slice(7)), readFileSync(fixture(name))));
    return createAnchorCheck({ ...options, anchors }).check(receipt, "chain.jsonl");
  };
  await expect(checkWith("pending-matching.ots")).resolves.toBeUndefined();
  await expect(checkWith("other-ffff.ots")).rejects.toMatchObject({ code: "anchor-invalid" });
});

test("real .ots files are checked against their documents", async (context) => {
  const options = await publishedBlocks(context);
  const path = (name: string) => publicPath(context, `opentimestamps/${name}`);
  const check = (name: string, proof = name) =>
    checkStamp(path(name), { ...options, proof: path(`${proof}.ots`) });
  expect(await check("hello-world.txt")).toMatchObject({ bitcoinBlock: 358391, blockTime: BLOCK_TIME });
  expect(await check("empty")).toMatchObject({ bitcoinBlock: 129405 });
  await expect(check("empty", "hello-world.txt")).rejects.toMatchObject({ code: "anchor-invalid" });
  await expect(check("empty", "bitcoin.pdf")).rejects.toMatchObject(
    failure("anchor-invalid", /sha1:da39a3ee/),
  );
  await expect(check("known-and-unknown-notary.txt")).rejects.toMatchObject(
    failure("anchor-unchecked", /pending/),
  );
  await expect(check("unknown-notary.txt")).rejects.toMatchObject(failure("anchor-unchecked", /not known/));
});
