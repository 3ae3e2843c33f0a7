import { Decoder } from "cbor-x";
import { encode, rfc8949EncodeOptions } from "cborg";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeCbor, encodeCbor, Float, splitCborSequence, Tagged } from "../../src/receipt/cbor.ts";
import { codeOf, hex, joined, unhex } from "./fixtures.ts";

const decode = (bytes: Uint8Array) => decodeCbor(bytes, "bad", "it");
const text = fc.string({ unit: "binary", maxLength: 30 });
const integer = fc.oneof(fc.integer({ min: -300, max: 300 }), fc.integer());
const { item } = fc.letrec((tie) => ({
  item: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(integer, text, fc.uint8Array(), fc.boolean(), fc.constant(null)),
    fc.array(tie("item"), { maxLength: 4 }),
    fc.array(fc.tuple(fc.oneof(integer, text), tie("item")), { maxLength: 6 }).map((pairs) => new Map(pairs)),
  ),
}));

test("encoding is RFC 8949's deterministic one, and both we and cbor-x read it back", () => {
  const other = new Decoder({ mapsAsObjects: false, useRecords: false });
  fc.assert(
    fc.property(item, (value) => {
      const bytes = new Uint8Array(encodeCbor(value));
      expect(hex(bytes)).toBe(hex(encode(value, rfc8949EncodeOptions)));
      expect(decode(bytes)).toEqual(value);
      expect(other.decode(bytes)).toEqual(value);
    }),
    { numRuns: 300 },
  );
});

test("an object's keys are sorted by their UTF-8, shortest first", () => {
  const value = { "😀": 1, "\uffffa": 2, é: 3, zz: 4, z: 5, 10: 6, 9: 7 };
  const keys = [...(decode(encodeCbor(value)) as Map<string, number>).keys()];
  expect(keys).toEqual(["9", "z", "10", "zz", "é", "\uffffa", "😀"]);
});

test.for([
  ["a padded integer", "1817"],
  ["a padded 16-bit integer", "1900ff"],
  ["a padded 32-bit integer", "1a0000ffff"],
  ["a padded 64-bit integer", "1b00000000ffffffff"],
  ["a padded negative integer", "3800"],
  ["a padded byte length", "580100"],
  ["a padded text length", "780161"],
  ["a padded array length", "980100"],
  ["a padded map length", "b8010000"],
  ["a padded tag", "d80000"],
  ["indefinite bytes", "5f4100ff"],
  ["indefinite text", "7f6161ff"],
  ["an indefinite array", "9f00ff"],
  ["an indefinite map", "bf0000ff"],
  ["a stray break", "ff"],
  ["keys out of order", "a2 0200 0100"],
  ["keys in the length-first order of RFC 7049", "a2 2000 186400"],
  ["a repeated key", "a2 0100 0100"],
  ["a repeated byte-string key", "a2 410100 410100"],
  ["a wide float", "fa3f800000"],
  ["a wider float", "fb3ff8000000000000"],
  ["a wide subnormal float", "fa33800000"],
  ["a wide infinity", "fa7f800000"],
  ["a NaN with a payload", "f97e01"],
  ["undefined", "f7"],
  ["another simple value", "f0"],
  ["a reserved head", "1c"],
  ["invalid UTF-8", "62c328"],
  ["an encoded surrogate", "63eda080"],
  ["a byte after the end", "0000"],
  ["a length far past the end", "9affffffff00"],
  ["a 64-bit length", "9bffffffffffffffff00"],
])("%s is refused", ([, bytes]) => {
  expect(codeOf(() => decode(unhex(bytes)))).toBe("bad");
});

test.for(["", "82 00", "a1 00", "c0"])("%j is said to be cut short", (bytes) => {
  expect(() => decode(unhex(bytes))).toThrow(/cut short/);
});

test("tags, large integers and floats keep their kind", () => {
  expect(decode(unhex("d9d9f7 01"))).toEqual(new Tagged(55799, 1));
  expect(decode(unhex("1bffffffffffffffff"))).toBe(2n ** 64n - 1n);
  const floats = {
    f9c800: -8,
    f98000: -0,
    f90001: 2 ** -24,
    f90003: 3 * 2 ** -24,
    f97bff: 65504,
    f97e00: Number.NaN,
    fa47c35000: 1e5,
    fa33c00000: 1.5 * 2 ** -24,
    fa47800000: 65536,
    fb3ff199999999999a: 1.1,
  };
  for (const [bytes, value] of Object.entries(floats))
    expect(decode(unhex(bytes)), bytes).toStrictEqual(new Float(value));
});

test("any number that a service writes is read back unchanged", () =>
  fc.assert(
    fc.property(fc.oneof(fc.double(), fc.float(), fc.maxSafeInteger()), (value) => {
      const read = decode(encodeCbor(value));
      expect((read instanceof Float ? read.value : (read as number)) + 0).toBe(value + 0);
    }),
    { numRuns: 2000 },
  ));

test.for(["81", "a100", "c1"])("32 levels of %s are read, and 33 refused", (level) => {
  expect([32, 33, 16_000].map((depth) => codeOf(() => decode(unhex(`${level.repeat(depth)}00`))))).toEqual([
    "ok",
    "bad",
    "bad",
  ]);
});

test("changed bytes are refused, or are the one spelling of what they hold", () =>
  fc.assert(
    fc.property(item, fc.nat(), fc.nat(0xbf), (value, at, byte) => {
      const bytes = new Uint8Array(encodeCbor(value));
      bytes[at % bytes.length] = byte;
      if (codeOf(() => decode(bytes)) !== "ok" || bytes.some((b) => b >= 0xc0)) return;
      expect(hex(encode(decode(bytes), rfc8949EncodeOptions))).toBe(hex(bytes));
    }),
    { numRuns: 1000 },
  ));

test("decoded bytes do not share a Buffer's memory", () => {
  const buffer = Buffer.from("420102", "hex");
  const value = decode(buffer) as Uint8Array;
  buffer.fill(0);
  expect(hex(value)).toBe("0102");
});

test("a sequence is cut into its items, deterministic or not", () => {
  fc.assert(
    fc.property(fc.array(item), (values) => {
      const items = [...values.map((value) => encodeCbor(value)), unhex("a2 0200 1801 c1f7")];
      expect([...splitCborSequence(joined(...items))].map(hex)).toEqual(items.map(hex));
    }),
  );
  for (const bytes of ["00 8200", "9f00ff", "9affffffff", "5820"])
    expect(codeOf(() => [...splitCborSequence(unhex(bytes))])).toBe("batch-malformed");
});
