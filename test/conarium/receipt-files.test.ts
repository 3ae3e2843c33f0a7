import { mkdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { verifyChain } from "../../src/conarium/index.ts";
import { parseJson } from "../../src/conarium/json.ts";
import { plainReceiptHash } from "../../src/conarium/plain-hash.ts";
import { receiptHash } from "../../src/conarium/receipt.ts";
import { createSplitter } from "../../src/conarium/split.ts";
import { MAX_CONARIUM_RECEIPT_BYTES } from "../../src/limits.ts";
import { tempDir } from "../support/temp-dir.ts";
import { access, chainOf, jsonl, pubkey, save } from "./chains.ts";

const chain = chainOf([access('}{"\\'), access("é\ufffd😀"), access()]);
const lines = jsonl(chain);
const indented = (value: unknown) => JSON.stringify(value, null, 2);
const verify = (target: string) => verifyChain(target, { pubkey });

test.each([
  ["with CRLF, a BOM and blank lines", `\ufeff\r\n${lines.replaceAll("\n", " \r\n\r\n")}`],
  ["with no last line break", lines.trim()],
  ["joined from files that each had a BOM", lines.replaceAll(/^\{/gm, "\ufeff{")],
  ["as an array", JSON.stringify(chain)],
  ["as an indented array", indented(chain)],
  ["as indented objects", chain.map(indented).join("\n")],
])("a chain saved %s verifies", async (_, text) => {
  expect(await verify(save(text))).toMatchObject({ code: 0, count: 3 });
});

test.each([
  ["a torn last line", lines.slice(0, -40), /line 3 .*cut short/],
  ["a torn line in the middle", `${lines.slice(0, 300)}\n${lines}`, /line 1 is not valid JSON/],
  ["two receipts on a line", lines.replace("\n", ""), /line 1 is not valid JSON/],
  ["an array that does not close", JSON.stringify(chain).slice(0, -1), /array is cut short/],
  ["an array with a last comma", `${JSON.stringify(chain).slice(0, -1)},]`, /expected a JSON object/],
  ["text after an array", `${JSON.stringify(chain)}[]`, /expected nothing more/],
  ["a line that is no object", `${lines}null\n`, /line 4/],
  ["UTF-16", Buffer.from(`\ufeff${lines}`, "utf16le"), /UTF-16/],
  ["Latin-1", Buffer.from(jsonl(chainOf([access("é")])), "latin1"), /not UTF-8/],
  ["endless nesting", `{"a":${"[".repeat(5000)}${"]".repeat(5000)}}`, /nests deeper/],
  ["an object past the limit", `{"a":"${"x".repeat(MAX_CONARIUM_RECEIPT_BYTES)}"}`, /1048576 bytes/],
])("%s is 20, and the message names the cause", async (_, contents, cause) => {
  expect(await verify(save(contents))).toMatchObject({ code: 20, message: expect.stringMatching(cause) });
});

test("a directory is one chain in the order of its names, without its sidecars and subfolders", async () => {
  const dir = tempDir();
  save(indented(chain[0]), "B.json", dir);
  save([chain[1]], "a.JSONL", dir);
  save([{ seq: 1, ots: "" }], "a.JSONL.anchors.jsonl", dir);
  save("notes", "README.txt", dir);
  mkdirSync(join(dir, "old.json"));
  save([chain[2]], "c.receipt", dir);
  expect(await verify(dir)).toMatchObject({ code: 0, count: 3 });
  const file = save([chain[0]], "d.jsonl", dir);
  expect(await verify(dir)).toMatchObject({ code: 11, index: 3, file });
});

test("a directory in which nothing is a receipt does not pass", async () => {
  const dir = tempDir();
  save("notes", "README.txt", dir);
  expect((await verify(dir)).code).toBe(2);
  save(indented({ name: "settings" }), "settings.json", dir);
  expect((await verify(dir)).code).toBe(20);
});

const objects = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3, stringUnit: "grapheme" }), {
  maxKeys: 4,
});

test("objects come out whole and on their lines, however they are laid out and the reads fall", () => {
  const layouts = fc.constantFrom(jsonl, indented, (all: unknown[]) => all.map(indented).join("\r\n"));
  const property = fc.property(
    fc.array(objects),
    layouts,
    fc.integer({ min: 1, max: 200 }),
    (all, lay, size) => {
      const text = `\ufeff${lay(all)}`;
      const [bytes, split] = [Buffer.from(text), createSplitter("file")];
      const pieces = [];
      for (let at = 0; at < bytes.length; at += size)
        pieces.push(...split(bytes.subarray(at, at + size), false));
      pieces.push(...split(Buffer.alloc(0), true));
      expect(jsonl(pieces.map((piece) => parseJson(piece.text, "file") as never))).toBe(jsonl(all));
      for (const piece of pieces)
        expect(text.split("\n")[piece.line - 1]).toContain(piece.text.split("\n")[0]);
    },
  );
  fc.assert(property);
});

test("the quick hash of a receipt without escapes is the general one", () => {
  const names = fc.constantFrom(
    "hash",
    "sig",
    "anchor",
    "chain",
    "__proto__",
    "toJSON",
    "10",
    "9",
    "",
    "😂",
    "דּ",
  );
  const parts = fc.dictionary(names, fc.oneof(objects, fc.dictionary(names, fc.double()), fc.jsonValue()));
  const property = fc.property(parts, parts, (rest, inner) => {
    const receipt = JSON.parse(JSON.stringify({ ...rest, chain: inner }).replace(/\\./g, "_"));
    expect(plainReceiptHash(receipt)).toBe(receiptHash(receipt));
  });
  fc.assert(property, { numRuns: 600 });
});
