import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type VerifyOptions, verifyChain } from "../../src/conarium/index.ts";
import { writePublicKeyPem } from "../../src/conarium/keys.ts";
import { signHash } from "../../src/conarium/signature.ts";
import { toText } from "../../src/crypto/bytes.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { tempDir } from "../support/temp-dir.ts";
import { chainOf, jsonl, key, type Loose, pubkey, save, seal } from "./chains.ts";

const [a, b, c] = chainOf(3) as [Loose, Loose, Loose];
const verify = (contents: Parameters<typeof save>[0], options: VerifyOptions = {}) =>
  verifyChain(save(contents), { pubkey, ...options });
const codeOf = async (...args: Parameters<typeof verify>) => (await verify(...args)).code;
const moved = (receipt: Loose, chain: Loose) => seal({ ...receipt, chain: { ...receipt.chain, ...chain } });

test("a sound chain gives the specification's result, and says that its tail is not pinned", async () => {
  const notes: string[] = [];
  expect(await verify([a, b, c], { onNote: (note) => notes.push(note) })).toEqual({
    ok: true,
    code: 0,
    count: 3,
    undeclaredModel: 3,
    undeclaredClient: 3,
    anchored: 0,
    headAnchored: false,
    tailPinned: false,
  });
  expect(notes).toEqual([expect.stringContaining("removed from the end")]);
});

describe("the order of checks", () => {
  test("is schema, hash, link, seq, signature", async () => {
    const badSeq = { ...moved(b, { seq: 5 }), sig: null };
    const badLink = { ...moved(badSeq, { prevHash: c.chain.hash }), sig: null };
    const badHash = { ...badLink, id: "other" };
    const faulty = [{ ...badHash, flags: null }, badHash, badLink, badSeq, { ...b, sig: null }];
    expect(await Promise.all(faulty.map((each) => codeOf([a, each])))).toEqual([20, 10, 11, 12, 13]);
  });

  test("names the first defective receipt, not the worst", async () => {
    const file = save(`${jsonl([a, { ...b, sig: null }, { ...c, id: "other" }])}{"torn`);
    expect(await verifyChain(file, { pubkey })).toMatchObject({ ok: false, code: 13, index: 1, file });
  });

  test("holds across the batches and threads of a long chain", async () => {
    const long = chainOf(4000);
    expect(await verify(long, { expectCount: 4000 })).toMatchObject({ code: 0, count: 4000 });
    const twice = long.with(3500, { ...long[3500], sig: a.sig }).with(3900, { ...long[3900], id: "other" });
    expect(await verify(twice)).toMatchObject({
      code: 13,
      index: 3500,
      message: expect.stringMatching(/line 3501/),
    });
    expect(await verify(long.toSpliced(2999, 1))).toMatchObject({ code: 11, index: 2999 });
  });

  test("puts a missing target and broken JSON before a fault in the keys", async () => {
    expect((await verifyChain(join(tempDir(), "none.jsonl"), {})).code).toBe(2);
    expect(await codeOf(`${jsonl([a])}{"v":`, { pubkey: [] })).toBe(20);
    expect(await codeOf([{ ...a, id: "other" }], { pubkey: [] })).toBe(13);
  });

  test("puts the tail pins last", async () => {
    expect(await codeOf([a, { ...b, sig: null }], { expectCount: 3 })).toBe(13);
  });
});

describe("a chain's start", () => {
  test("may be the middle of a longer chain, unless it is pinned", async () => {
    const notes: string[] = [];
    expect(await codeOf([b, c], { onNote: (note) => notes.push(note) })).toBe(0);
    expect(notes).toContainEqual(expect.stringContaining("starts at seq 2"));
    expect(await codeOf([b, c], { expectSeqFrom: 2 })).toBe(0);
    expect(await codeOf([b, c], { expectSeqFrom: 1 })).toBe(12);
    expect(await codeOf([b, c], { strict: true, expectCount: 2 })).toBe(12);
    expect(await codeOf([b, c], { strict: true, expectCount: 2, expectSeqFrom: 2 })).toBe(0);
  });

  test("at seq 1 links to the genesis hash", async () => {
    expect(await codeOf([moved(a, { prevHash: c.chain.hash })])).toBe(11);
  });

  test("is followed by exactly the next seq", async () => {
    for (const seq of [0, 1, 3]) expect(await codeOf([a, moved(b, { seq })])).toBe(12);
  });
});

describe("tail pins", () => {
  test("catch receipts removed from the end", async () => {
    expect(await verify([a, b], { expectCount: 3 })).toMatchObject({ code: 11, expected: 3, found: 2 });
    const expectLastHash = c.chain.hash;
    expect(await verify([a, b], { expectLastHash })).toMatchObject({ code: 11, found: b.chain.hash });
    expect(await verify([a, b, c], { expectLastHash, strict: true })).toMatchObject({ tailPinned: true });
    expect(await codeOf([a, b, c], { strict: true })).toBe(11);
  });

  test("may be typed in capitals or bare, and a mistyped one is no verdict", async () => {
    expect(await codeOf([a], { expectLastHash: ` ${a.chain.hash.slice(7).toUpperCase()}\r\n` })).toBe(0);
    expect(await codeOf([a], { expectLastHash: a.chain.hash.slice(0, -1) })).toBe(2);
    expect(await codeOf([a], { expectLastHash: "" })).toBe(2);
  });

  test("apply to empty input, which passes with a warning and meets a count of 0", async () => {
    expect(await verify("\n")).toEqual({ ok: true, code: 0, warning: "empty", count: 0, tailPinned: false });
    expect(await verify("[]", { expectCount: 0, strict: true })).toMatchObject({ code: 0, tailPinned: true });
    expect(await codeOf("", { expectCount: 1 })).toBe(11);
    expect(await codeOf("", { expectLastHash: a.chain.hash })).toBe(11);
    expect(await codeOf("", { expectSeqFrom: 1 })).toBe(12);
    expect(await codeOf("", { pubkey: [] })).toBe(13);
  });
});

describe("what no signature covers", () => {
  test("a top-level hash is refused", async () => {
    expect(await verify([{ ...a, hash: "approved" }])).toMatchObject({
      code: 20,
      message: expect.stringMatching(/top-level hash/),
    });
  });

  test.each([
    ['"flags":', '"flags":["shown to other parsers"],"flags":'],
    ['"decision":', '"decision" : "deny","decision":'],
    ['"decision":', '"d\\u0065cision":"deny","decision":'],
    ['"provider":null', '"provider":1e999'],
  ])("%s written as %s is refused", async (from, to) => {
    expect(await codeOf(jsonl([a]).replace(from, to))).toBe(20);
  });

  test("an unknown member is hashed, even __proto__", async () => {
    expect(await codeOf([seal({ ...a, note: { 'a":': ' :"b": ' } })])).toBe(0);
    expect(await codeOf([{ ...a, note: 1 }])).toBe(10);
    expect(await codeOf(jsonl([a]).replace("{", '{"__proto__":{},'))).toBe(10);
    expect(await codeOf(jsonl([a]).replace("{", '{"__proto__":"\\n",'))).toBe(10);
  });

  test("no change to one byte passes", async () => {
    const [bytes, dir] = [Buffer.from(jsonl([a, b]).trim()), tempDir()];
    const [place, mask] = [fc.nat(bytes.length - 1), fc.integer({ min: 1, max: 255 })];
    const property = fc.asyncProperty(place, mask, async (at, bits) => {
      const file = save(bytes.with(at, (bytes[at] as number) ^ bits), "chain.jsonl", dir);
      expect([10, 13, 20]).toContain((await verifyChain(file, { pubkey })).code);
    });
    await fc.assert(property, { numRuns: 300 });
  });
});

describe("the schema", () => {
  test.each<[Loose, number]>([
    [{ v: "conarium-receipt/0.5" }, 20],
    [{ v: "conarium-receipt/0.1", actor: { type: "service" }, model: undefined }, 0],
    [{ v: "conarium-receipt/0.1", actor: { type: "user" } }, 20],
    [{ v: "conarium-receipt/0.2", model: undefined, client: { name: "x" } }, 0],
    [{ v: "conarium-receipt/0.3", disclosure: undefined, destination: undefined }, 0],
    [{ actor: { type: "user", assurance: "shared-token" } }, 20],
    [{ client: { source: "verified", name: "x", version: "1" } }, 20],
    [{ client: { source: "undeclared", name: "x", version: null } }, 20],
    [{ disclosure: { source: "measured", hash: a.chain.hash.toUpperCase(), bytes: 1 } }, 20],
    [{ disclosure: { source: "measured", hash: a.chain.hash, bytes: -1 } }, 20],
    [{ destination: { source: "operator-declared", value: "" } }, 20],
    [{ consentRef: "yes" }, 20],
    [{ chain: { ...a.chain, seq: 2 ** 53 } }, 20],
  ])("judges a signed receipt with %j as %i", async (change, code) => {
    expect(await codeOf([seal({ ...a, ...change })])).toBe(code);
  });
});

describe("signatures", () => {
  const digest = Buffer.from(a.chain.hash.slice(7), "hex");
  test.each([
    ["of the bare digest", { ...a.sig, value: toText(key.sign(digest), "base64") }],
    ["of the hex without its prefix", signHash(a.chain.hash.slice(7), key)],
    ["by another key of the same name", signHash(a.chain.hash, signingKey(key.kid))],
    ["under an unknown keyId", { ...a.sig, keyId: "other" }],
    ["with another alg", { ...a.sig, alg: "EdDSA" }],
    ["in base64 without its padding", { ...a.sig, value: a.sig.value.replace(/=+$/, "") }],
    ["that are absent", undefined],
  ])("%s are 13", async (_, sig) => {
    expect(await codeOf([{ ...a, sig }])).toBe(13);
  });

  test("may change key within a chain", async () => {
    const next = signingKey("next");
    expect(await codeOf([a, seal(b, next)], { pubkey: [key, next] })).toBe(0);
    expect(await verify([a], { pubkey: [key, signingKey(key.kid)] })).toMatchObject({
      message: expect.stringMatching(/two different/),
    });
  });

  test("are checked with PEM and its .keyid, however that was saved", async () => {
    const pem = join(tempDir(), "gateway.pem");
    await writePublicKeyPem(pem, key);
    expect(await codeOf([a], { pubkey: [pem] })).toBe(0);
    writeFileSync(`${pem}.keyid`, `\ufeff${key.kid} \r\n\r\n`);
    expect(await codeOf([a], { pubkey: [pem] })).toBe(0);
    writeFileSync(`${pem}.keyid`, "\n");
    expect(await verify([a], { pubkey: [pem] })).toMatchObject({
      code: 13,
      message: expect.stringMatching(/keyid/),
    });
    await expect(writePublicKeyPem(pem, key)).rejects.toMatchObject({ code: "file-exists" });
  });

  test("are 13 with a key that is missing, or of the wrong kind", async () => {
    const owner = await writeKeyFiles(join(tempDir(), "owner.key.json"), generateKey("owner"));
    for (const path of [owner, `${owner}.none`]) expect(await codeOf([a], { pubkey: [path] })).toBe(13);
  });
});

describe("anchors", () => {
  const claimed = { ...b, anchor: { log: "opentimestamps", ref: b.chain.hash, state: "pending" } };

  test("that are only claimed pin nothing and satisfy nothing", async () => {
    expect(await verify([a, claimed])).toMatchObject({ code: 0, anchored: 1, tailPinned: false });
    const anchors = save("", "empty.anchors.jsonl");
    expect(await verify([a, claimed], { anchors })).toMatchObject({ code: 14, index: 1 });
    expect((await verify([a, claimed], { requireHeadAnchor: true })).ok).toBe(false);
  });

  test("that are all null are 15 to check, and 14 to require", async () => {
    expect(await codeOf([a, b], { anchorCheck: true })).toBe(15);
    expect(await codeOf([a, b], { anchorCheck: true, requireHeadAnchor: true })).toBe(14);
  });

  test("are checked after the signature", async () => {
    expect(await codeOf([a, { ...claimed, sig: null }], { anchorCheck: true })).toBe(13);
  });
});
