import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import { decodeProof, encodeProof } from "../../src/conarium/anchor/proof-bytes.ts";
import { inspectBatch } from "../../src/conarium/inspect.ts";
import { parseJson } from "../../src/conarium/json.ts";
import { plainReceiptHash } from "../../src/conarium/plain-hash.ts";
import { receiptHash } from "../../src/conarium/receipt.ts";
import { createSplitter } from "../../src/conarium/split.ts";
import { expected } from "../../src/error.ts";
import { repeatedName } from "../../src/json.ts";
import { hash, hex, unhex } from "../../test-vectors/generate/cast.ts";
import { unpack } from "../fixtures/archive.ts";
import { mutateBytes, mutateText } from "./mutate-bytes.ts";
import { mutateJson } from "./mutate-json.ts";
import type { Random } from "./random.ts";
import { isSame, type Loose, must, type Target } from "./target.ts";

for (const archive of ["core-1", "extensions-1"]) unpack(archive, ".");
const chain = readFileSync("chain.jsonl", "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const { kid, x } = JSON.parse(readFileSync("service.pub.json", "utf8"));
const keys = new Map([[kid, Buffer.from(x, "base64url")]]);

/** All but what the specification leaves outside the signature. */
function signedPart({ sig: _sig, anchor: _anchor, hash: _hash, ...signed }: Loose) {
  return JSON.parse(JSON.stringify(signed));
}

function objectsIn(bytes: Buffer, chunkBytes: number) {
  const split = createSplitter("the chain");
  const pieces = [];
  for (let at = 0; at < bytes.length; at += chunkBytes)
    pieces.push(...split(bytes.subarray(at, at + chunkBytes), false));
  pieces.push(...split(Buffer.alloc(0), true));
  return pieces.map(({ text, line }) => ({ line, value: parseJson(text, "the chain") }));
}

const SMALL = [{ a: '}\n{"', b: [{}] }, { c: "é\\" }, {}];
const LAYOUTS = [
  SMALL.map((each) => `${JSON.stringify(each)}\n`).join(""),
  SMALL.map((each) => `\ufeff${JSON.stringify(each, null, 1)}\r\n`).join(""),
  JSON.stringify(SMALL, null, 1),
];

const OTS_HEADER = "004f70656e54696d657374616d7073000050726f6f6600bf89e2e884e892940108";
const ATTESTATIONS = [
  `0083dfe30d2ef90c8e0a09${hex("https://a")}`,
  "000588960d73d7190103f7ef15",
  "00010203040506070801ff",
];

/** A random tree of operations, in hex. */
function proofNode(random: Random, depth: number): string {
  const branch = () => {
    if (depth === 0 || random.oneIn(4)) return random.pick(ATTESTATIONS);
    const step = random.pick(["08", "08", "02", "03", "67", "f2", "f3", "f002abcd", "f101ff"]);
    return (random.oneIn(200) ? step.repeat(random.pick([7, 1030])) : step) + proofNode(random, depth - 1);
  };
  return (random.oneIn(4) ? `ff${branch()}` : "") + branch();
}

export const CONARIUM_TARGETS: Record<string, Target> = {
  "conarium-receipt": {
    share: 20,
    make: (random) => Buffer.from(mutateJson(random, random.pick(chain))).toString(),
    read(text) {
      const pieces = [{ text, line: 1 }];
      const [receipt] = inspectBatch({ file: "the chain", pieces }, { keys, withUsage: true }).receipts;
      return receipt?.signatureProblem === undefined ? receipt : undefined;
    },
    accepted({ seq }, text) {
      deepStrictEqual(signedPart(JSON.parse(text)), signedPart(chain[seq - 1]));
      must(repeatedName(text) === undefined, "it has no member twice");
    },
  },
  "conarium-hash": {
    share: 15,
    make: (random) => Buffer.from(mutateJson(random, random.pick(chain))).toString(),
    read(text) {
      const value: Loose = parseJson(text, "the receipt");
      return Number.isInteger(value?.chain?.seq) ? { value, hash: receiptHash(value) } : undefined;
    },
    accepted({ value, hash }, text) {
      if (!text.includes("\\")) must(plainReceiptHash(value) === hash, "the quick hash is the canonical one");
    },
  },
  "conarium-file": {
    share: 30,
    make(random) {
      const layout = random.pick(LAYOUTS);
      const bytes = random.oneIn(3) ? mutateBytes(random, Buffer.from(layout)) : mutateText(random, layout);
      return { bytes: Buffer.from(bytes), chunkBytes: 1 + random.below(bytes.length) };
    },
    read: ({ bytes, chunkBytes }) => objectsIn(bytes, chunkBytes),
    accepted: (objects, { bytes }) => deepStrictEqual(objects, objectsIn(bytes, bytes.length)),
    refused({ bytes }) {
      try {
        objectsIn(bytes, bytes.length);
      } catch (thrown) {
        return expected(thrown);
      }
      must(false, "it is refused however it is cut into chunks");
    },
  },
  opentimestamps: {
    share: 45,
    make(random) {
      const tree = unhex(proofNode(random, 5));
      const start = unhex(OTS_HEADER + hex(hash("document")));
      if (random.oneIn(10)) return Buffer.concat([mutateBytes(random, start), tree]);
      return Buffer.concat([start, random.oneIn(10) ? tree : mutateBytes(random, tree)]);
    },
    read: decodeProof,
    accepted: (proof, bytes) =>
      must(isSame(encodeProof(proof), bytes), "it is written again as the same bytes"),
  },
};
