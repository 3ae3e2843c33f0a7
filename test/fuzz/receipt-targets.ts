import { deepStrictEqual } from "node:assert";
import { Decoder } from "cbor-x";
import { fieldsJson } from "../../src/owner/fields-json.ts";
import { decodeBody } from "../../src/receipt/body.ts";
import { decodeCbor, Float, splitCborSequence, Tagged } from "../../src/receipt/cbor.ts";
import { isSignedBy, parseEnvelope } from "../../src/receipt/envelope.ts";
import { decodeHeader } from "../../src/receipt/header.ts";
import { hex, REFERENCE, serviceKey, unhex } from "../../test-vectors/generate/cast.ts";
import { mutateBytes } from "./mutate-bytes.ts";
import { mutateCbor, writeCbor } from "./mutate-cbor.ts";
import { isSame, type Loose, must, type Target, vectors } from "./target.ts";

const valid = ["receipts-valid", "recipients"]
  .flatMap(vectors)
  .filter(({ input, expected }) => !expected.error && input.envelope.length < 4000);
const envelopes = valid.map(({ input }) => unhex(input.envelope));
const headers = envelopes.map((envelope) => parseEnvelope(envelope).headerBytes);
const bodies = valid.map(({ expected }) => unhex(expected.body));
const items = [...envelopes, ...headers, ...bodies];

const decode = (bytes: Uint8Array): Loose => decodeCbor(bytes, "malformed", "the input");
const other = new Decoder({ mapsAsObjects: false, useRecords: false });

function mustBeCanonical(bytes: Uint8Array) {
  must(isSame(writeCbor(decode(bytes)), bytes), "it is written again as the same bytes");
}

/** The decoders' values in one form. cbor-x gives tags meanings of its own, so `tags` collects them. */
function comparable(value: Loose, tags: Tagged[] = []): unknown {
  if (value instanceof Tagged) return tags.push(value);
  if (value instanceof Uint8Array) return { bytes: hex(value) };
  if (value instanceof Float) return comparable(value.value);
  if (typeof value === "number" || typeof value === "bigint") return Number(value) + 0;
  if (value instanceof Map) {
    // In a Map, cbor-x's 1.0 and 1 are one key.
    const entries = [...value].map(([key, held]) => [key instanceof Float ? key.value : key, held] as const);
    return { map: comparable([...new Map(entries)], tags) };
  }
  return Array.isArray(value) ? value.map((item) => comparable(item, tags)) : value;
}

export const RECEIPT_TARGETS: Record<string, Target> = {
  cbor: {
    share: 90,
    make: (random) => mutateCbor(random, random.pick(items)),
    read: decode,
    accepted(value, bytes) {
      mustBeCanonical(bytes);
      const tags = [];
      const ours = comparable(value, tags);
      if (tags.length === 0) deepStrictEqual(ours, comparable(other.decode(Buffer.from(bytes))));
    },
  },
  "cbor-sequence": {
    share: 60,
    make(random) {
      const parts = [random.pick(items), mutateCbor(random, random.pick(items)), random.pick(items)];
      return random.oneIn(4) ? mutateBytes(random, Buffer.concat(parts)) : Buffer.concat(parts);
    },
    read: (bytes) => [...splitCborSequence(bytes)],
    accepted(parts, bytes) {
      must(isSame(Buffer.concat(parts), bytes), "its items add up to it");
      for (const part of parts) must([...splitCborSequence(part)].length === 1, "each is one item");
    },
  },
  envelope: {
    share: 80,
    make(random) {
      const seed = random.pick(envelopes);
      if (random.oneIn(2)) return mutateCbor(random, seed);
      const [header, ...rest] = decode(seed);
      return writeCbor([mutateCbor(random, header), ...rest]);
    },
    read: parseEnvelope,
    accepted(envelope, bytes) {
      const { headerBytes, payload, signature } = envelope;
      must(isSame(writeCbor([headerBytes, new Map(), payload, signature]), bytes), "it is its parts alone");
      if (isSignedBy(envelope, serviceKey.publicKey))
        must(
          envelopes.some((seed) => isSame(seed, bytes)),
          "the service signed it",
        );
    },
  },
  header: {
    share: 90,
    make: (random) => mutateCbor(random, random.pick(headers)),
    read: decodeHeader,
    accepted({ kid, tokenReference, logUrl }, bytes) {
      mustBeCanonical(bytes);
      const map = decode(bytes);
      deepStrictEqual(
        [-8, kid, tokenReference, logUrl],
        [1, 4, -65538, -65539].map((key) => map.get(key)),
      );
      must(kid.length > 0 && tokenReference.length === 32, "its kid and reference have their lengths");
      must(logUrl.startsWith("https://") && new URL(logUrl).href === logUrl, "its URL has one spelling");
    },
  },
  body: {
    share: 90,
    make: (random) => ({ bytes: mutateCbor(random, random.pick(bodies)), patch: random.below(2) }),
    read: ({ bytes, patch }) => decodeBody(bytes, { tokenReference: REFERENCE, patch }),
    accepted({ timestamp, status, inputHash, outputHash, fields }, { bytes }) {
      mustBeCanonical(bytes);
      const written = decode(bytes).get("timestamp").value.toUpperCase().replace(":59:60", ":59:59");
      must(new Date(timestamp).toISOString().slice(0, 19) === written.slice(0, 19), "its time is as written");
      must(["success", "error", "denied"].includes(status), "its status is known");
      must(inputHash.length === 32 && outputHash.length === 32, "its hashes have 32 bytes");
      must(JSON.stringify(fieldsJson(fields)), "its fields can be reported");
    },
  },
};
