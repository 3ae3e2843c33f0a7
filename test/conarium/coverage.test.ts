import { describe, expect, test } from "vitest";
import { declarationHash } from "../../src/conarium/declaration.ts";
import { type CoverageOptions, declareCoverage, verifyCoverage } from "../../src/conarium/index.ts";
import { signHash } from "../../src/conarium/signature.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { access, chainOf, jsonl, key, type Loose, pubkey, save, seal } from "./chains.ts";

const day = (n: number) => ({ at: new Date(Date.UTC(2027, 0, n)) });
const scope = ["public.users", "public.salaries", "public.orders"];
const chain = chainOf([
  access("public.orders", day(2)),
  access("private.salaries", { ...day(1), status: "denied" }),
  access("", { ...day(9), tool: "describe_table", target: "public.users", dataRefs: [] }),
  access("", { ...day(4), dataRefs: [], masking: { byClass: { email: 1 } } }),
  access("", { ...day(5), tool: "list_tables", target: "public.salaries", dataRefs: [] }),
]) as [Loose, Loose, Loose, Loose, Loose];
const [a, b, c, d, e] = chain;

const declare = (receipts: Loose[], expectSeqFrom?: number) =>
  declareCoverage({ receipts: save(receipts), scope, key, expectSeqFrom });
const verify = (declaration: object, options: CoverageOptions = {}) =>
  verifyCoverage(save(JSON.stringify(declaration, null, 2), "coverage.json"), { pubkey, ...options });
const codeOf = async (...args: Parameters<typeof verify>) => (await verify(...args)).code;

/** The declaration of the whole chain, changed and signed again. */
async function lie(part: string, change: Loose | string) {
  const honest: Loose = await declare(chain);
  const changed = { ...honest, [part]: typeof change === "string" ? change : { ...honest[part], ...change } };
  return { ...changed, sig: signHash(declarationHash(changed), key) };
}

describe("a declaration that we make", () => {
  test("adds up its receipts, matches names exactly, and verifies", async () => {
    const declaration = await declare(chain, 1);
    expect(declaration).toMatchObject({
      v: "conarium-coverage/0.2",
      period: { start: "2027-01-01T00:00:00.000Z", end: "2027-01-09T00:00:00.000Z" },
      chain: { firstSeq: 1, lastSeq: 5, count: 5, contiguous: true, gaps: [], expectedFirstSeq: 1 },
      decisions: { allow: 3, partial: 1, deny: 1 },
      coverage: {
        declared: 3,
        accessed: 2,
        notRecorded: 1,
        unassignedReceiptCount: 1,
        accessedObjects: ["public.users", "public.orders"],
        notRecordedObjects: ["public.salaries"],
      },
    });
    const notes: string[] = [];
    expect(await verify(declaration, { receipts: save(chain), onNote: (note) => notes.push(note) })).toEqual({
      ok: true,
      code: 0,
      declaration: declaration.id,
      version: "conarium-coverage/0.2",
      complete: true,
      windowStartPinned: true,
      pinNote: "window start pinned",
    });
    expect(notes).toContain("access NOT RECORDED for public.salaries");
  });

  test("lists each missing seq, which is 12 unless gaps are allowed", async () => {
    const [declaration, receipts] = [await declare([a, d, e], 1), save([a, d, e])];
    const gaps = [2, 3].map((expectedSeq) => ({ expectedSeq, foundSeq: 4 }));
    expect(await verify(declaration, { receipts })).toMatchObject({ code: 12, gaps });
    expect(await verify(declaration, { receipts, allowGaps: true })).toMatchObject({
      code: 0,
      complete: false,
    });
  });

  test("with a gap at its start is 12, not inconsistent", async () => {
    const [declaration, receipts] = [await declare([c, d], 1), save([c, d])];
    const gaps = [{ expectedSeq: 1, foundSeq: 3 }];
    expect(await verify(declaration, { receipts })).toMatchObject({ code: 12, gaps });
    expect(await codeOf(declaration, { receipts, allowGaps: true })).toBe(0);
  });

  test("is never of receipts that fail, of none, or of no scope", async () => {
    await expect(declare([a, { ...b, id: "other" }])).rejects.toMatchObject({ code: "signature-invalid" });
    await expect(declare([b, a])).rejects.toThrow(/out of order/);
    await expect(declare([])).rejects.toThrow(/no receipts/);
    await expect(declare([a, seal({ ...b, chain: { ...b.chain, seq: 1e15 } })])).rejects.toThrow(
      /100000 missing/,
    );
    await expect(declareCoverage({ receipts: save(chain), scope: [], key })).rejects.toThrow(/scope/);
  });
});

describe("the start", () => {
  test("is not complete until it is pinned", async () => {
    const declaration = await declare([c, d]);
    expect(await verify(declaration)).toMatchObject({ code: 0, complete: false, windowStartPinned: false });
    expect(await verify(declaration, { expectSeqFrom: 3 })).toMatchObject({ code: 0, complete: true });
  });

  test("is held to --expect-seq-from without the receipts, and when gaps are allowed", async () => {
    expect(await codeOf(await declare([c, d]), { expectSeqFrom: 1, allowGaps: true })).toBe(12);
  });
});

describe("a signer that lies", () => {
  test.each<[string, Loose]>([
    ["chain", { count: 4 }],
    ["chain", { lastSeq: 6 }],
    ["chain", { gaps: [{ expectedSeq: 2, foundSeq: 3 }] }],
    ["decisions", { deny: 0 }],
    ["coverage", { unassignedReceiptCount: 0 }],
    ["coverage", { accessedObjects: ["public.users", "public.salaries"] }],
    ["period", { end: "2027-12-31T00:00:00.000Z" }],
  ])("about %s %j is 30", async (part, change) => {
    expect(await codeOf(await lie(part, change), { receipts: save(chain) })).toBe(30);
  });

  test("that a chain is contiguous is caught by its own figures", async () => {
    expect(await codeOf(await lie("chain", { count: 4 }))).toBe(12);
  });

  test("by swapping a receipt for another with the same totals breaks the links", async () => {
    const receipts = save([a, seal({ ...b, id: "other" }), c, d, e]);
    const message = expect.stringContaining("line 3 does not link");
    expect(await verify(await declare(chain), { receipts })).toMatchObject({ code: 30, message });
  });
});

describe("verifying", () => {
  test("takes 0.1, unknown members, and another spelling of a time", async () => {
    const receipts = save(chain);
    const { v: _, ...rest } = (await lie("coverage", {
      unassignedReceiptCount: undefined,
      note: 1,
    })) as Loose;
    const old = { ...rest, v: "conarium-coverage/0.1" };
    expect(await codeOf({ ...old, sig: signHash(declarationHash(old), key) }, { receipts })).toBe(0);
    expect(await codeOf(await lie("period", { end: "2027-01-09T01:00:00+01:00" }), { receipts })).toBe(0);
  });

  test("checks files, keys, schema, signature, receipts and totals, in that order", async () => {
    const declaration = await declare(chain);
    const { sig: _, ...unsigned } = declaration;
    expect(await codeOf(unsigned, { pubkey: [], receipts: `${save(chain)}.none` })).toBe(2);
    expect(await codeOf(unsigned, { pubkey: [] })).toBe(13);
    expect(await codeOf(unsigned)).toBe(20);
    expect(await codeOf(await lie("coverage", { unassignedReceiptCount: undefined }))).toBe(20);
    expect(await codeOf({ ...declaration, note: "added" }, { receipts: save([]) })).toBe(13);
    expect(await codeOf(declaration, { pubkey: [signingKey(key.kid)] })).toBe(13);
    expect(await codeOf(declaration, { receipts: save([b, a, { ...c, sig: a.sig }]) })).toBe(13);
    expect(await codeOf(declaration, { receipts: save([a, { ...b, id: "other" }]) })).toBe(13);
    expect(await codeOf(declaration, { receipts: save([a, b]), expectSeqFrom: 2 })).toBe(30);
    expect(await codeOf(declaration, { receipts: save([]) })).toBe(30);
  });

  test("gives 20 for a torn line of receipts", async () => {
    expect(await codeOf(await declare(chain), { receipts: save(jsonl(chain).slice(0, -9)) })).toBe(20);
  });

  test("gives 20 for a declaration with a byte that is not UTF-8, since it was read", async () => {
    const bytes = Buffer.from(JSON.stringify(await declare(chain))).fill(0xff, 50, 51);
    expect(await verifyCoverage(save(bytes), { pubkey })).toMatchObject({
      code: 20,
      message: expect.stringContaining("save it as UTF-8"),
    });
  });

  test("takes a declaration saved with a BOM and CRLF", async () => {
    const text = `\ufeff${JSON.stringify(await declare(chain), null, 2).replaceAll("\n", "\r\n")}`;
    expect((await verifyCoverage(save(text), { pubkey })).code).toBe(0);
  });
});
