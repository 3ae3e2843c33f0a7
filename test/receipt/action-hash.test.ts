import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, hashAction } from "../../src/receipt/action-hash.ts";
import { publicJson, publicPath } from "../support/public-data.ts";
import { codeOf, digest, hex, unhex } from "./fixtures.ts";

const RFC = "conarium/test-vectors/jcs/rfc8785";

test("the six RFC 8785 documents give their canonical bytes", (context) => {
  const names = readdirSync(publicPath(context, `${RFC}/input`));
  expect(names).toHaveLength(6);
  for (const name of names) {
    const value = publicJson(context, `${RFC}/input/${name}`);
    const bytes = unhex(
      readFileSync(publicPath(context, `${RFC}/outhex/${name.replace("json", "txt")}`), "utf8"),
    );
    expect(hex(Buffer.from(canonicalJson(value))), name).toBe(hex(bytes));
    expect(hashAction(value)).toEqual(digest(bytes));
  }
});

test("the RFC 8785 numbers are spelled as it says", (context) => {
  const lines = readFileSync(publicPath(context, `${RFC}/es6-numbers-sample.txt`), "utf8")
    .trim()
    .split(/\r?\n/);
  expect(lines.length).toBeGreaterThan(1000);
  const cases = lines.map((line) => line.split(","));
  const spelled = cases.map(([bits]) =>
    canonicalJson(Buffer.from(bits.padStart(16, "0"), "hex").readDoubleBE()),
  );
  expect(spelled).toEqual(cases.map(([, text]) => text));
});

test("a value hashes as it would after crossing the wire", () => {
  const options = {
    withBoxedValues: true,
    withDate: true,
    withMap: true,
    withSparseArray: true,
    withTypedArray: true,
    withNullPrototype: true,
    stringUnit: "binary",
  } as const;
  fc.assert(
    fc.property(fc.anything(options), (value) => {
      const received = JSON.parse(JSON.stringify([value]));
      expect(canonicalJson([value])).toBe(canonicalJson(received));
      expect(JSON.parse(canonicalJson([value]))).toEqual(received);
    }),
    { numRuns: 300 },
  );
});

test.for([
  [{ b: 1, a: 2, 10: 3, 9: 4 }, '{"10":3,"9":4,"a":2,"b":1}'],
  [{ z: 1, toJSON: 2, a: 3 }, '{"a":3,"toJSON":2,"z":1}'],
  [JSON.parse('{"b":1,"__proto__":{"a":2}}'), '{"__proto__":{"a":2},"b":1}'],
  [{ key: { toJSON: (key: string) => ({ z: key, a: 0 }) } }, '{"key":{"a":0,"z":"key"}}'],
  [{ a: undefined, b: () => 1, c: [undefined, Number.NaN, -0] }, '{"c":[null,null,0]}'],
  ["\ud800 😀", '"\\ud800 😀"'],
  [undefined, "null"],
])("awkward value %# has its one form", ([value, text]) => {
  expect(canonicalJson(value)).toBe(text);
});

test("bytes are hashed raw, and text as JSON", () => {
  expect(hashAction(Buffer.from("abc"))).toEqual(digest("abc"));
  expect(hashAction("abc")).toEqual(digest('"abc"'));
});

test("512 levels hash; more, a cycle, a BigInt or a getter that throws do not", () => {
  const nested = (depth: number) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
  const cycle: unknown[] = [];
  cycle.push(cycle, cycle);
  const throwing = Object.defineProperty({}, "a", { enumerable: true, get: () => JSON.parse("") });
  expect(codeOf(() => hashAction(nested(512)))).toBe("ok");
  for (const value of [nested(513), cycle, { a: 1n }, throwing])
    expect(codeOf(() => hashAction(value))).toBe("value-unhashable");
});
