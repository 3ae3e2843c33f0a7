import { ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";
import { Tagged } from "cborg";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import {
  flipLastBit,
  hash,
  hex,
  join,
  keyOf,
  LOG_URL,
  REFERENCE,
  SERVICE,
  secretOf,
  serviceKey,
  unhex,
  zeros,
} from "./cast.ts";
import {
  ALG,
  BODY,
  bodyWith,
  CRIT,
  cbor,
  envelopeOf,
  HEADER,
  headerWith,
  KID,
  LOG,
  mapOf,
  Raw,
  type Recipe,
  TOKEN_REFERENCE,
  VERSION,
} from "./envelope.ts";

/** Fields that make the whole body this many arrays and maps deep. */
export function nestedFields(depth: number): object {
  let value: unknown = 0;
  for (let level = 3; level < depth; level++) value = [value];
  return { [SERVICE]: { value } };
}

export async function paddedTo(length: number): Promise<Recipe> {
  const padded = (padding: number): Recipe => ({ header: headerWith([-70000, zeros(padding)]) });
  return padded(1000 + length - (await envelopeOf(padded(1000))).length);
}

const part = (i: number, value: unknown): Recipe => ({ frame: (parts) => cbor(parts.with(i, value)) });
const bytes = (alter: (honest: Uint8Array) => Uint8Array): Recipe => ({
  frame: (parts) => alter(cbor(parts)),
});
const header = (label: unknown, value: unknown): Recipe => ({ header: headerWith([label, value]) });
const body = (key: string, value: unknown): Recipe => ({ body: bodyWith({ [key]: value }) });
const time = (text: string): Recipe => body("timestamp", new Tagged(0, text));
const field = (item: string): Recipe => body("service-defined-fields", new Raw(`a16161a16162${item}`));

function signWithUnreducedS(message: Uint8Array): Uint8Array {
  const signature = serviceKey.sign(message);
  const s = bytesToNumberLE(signature.subarray(32)) + ed25519.Point.Fn.ORDER;
  return join(signature.subarray(0, 32), numberToBytesLE(s, 32));
}

/** By the code with which each is refused. Each has one fault, and is otherwise sealed and signed rightly. */
export const invalidReceipts: Record<string, Record<string, Recipe>> = {
  "envelope-too-large": { "an envelope of 16,385 bytes": await paddedTo(16_385) },
  "envelope-malformed": {
    "no bytes": bytes(() => zeros(0)),
    "cut short": bytes((honest) => honest.subarray(0, -1)),
    "a byte after the end": bytes((honest) => join(honest, zeros(1))),
    "tagged as COSE_Sign1": bytes((honest) => join(unhex("d2"), honest)),
    "an array of indefinite length": bytes((honest) => join(unhex("9f"), honest.subarray(1), unhex("ff"))),
    "a length longer than it need be": bytes((honest) => join(unhex("9804"), honest.subarray(1))),
    "three parts": { frame: (parts) => cbor(parts.slice(0, 3)) },
    "five parts": { frame: (parts) => cbor([...parts, 0]) },
    "a protected header that is not wrapped in bytes": part(0, new Map(HEADER)),
    "something in the unprotected header": part(1, new Map([[KID, zeros(1)]])),
    "an array for the unprotected header": part(1, []),
    "a detached payload": part(2, null),
    "a payload of 48 bytes": { body: zeros(0) },
    "a signature of 63 bytes": part(3, zeros(63)),
    "a signature of 65 bytes": part(3, zeros(65)),
  },
  "header-malformed": {
    "an empty header": { header: zeros(0) },
    "a header that is an array": { header: cbor(HEADER) },
    "labels out of order": { header: mapOf(HEADER.toReversed()) },
    "a label twice": { header: mapOf([...HEADER, [LOG, LOG_URL]]) },
    "a byte after the header": { header: join(headerWith(), zeros(1)) },
    "-8 in two bytes": header(ALG, new Raw("3807")),
    "no version": header(VERSION, undefined),
    "a version of two numbers": header(VERSION, "0.1"),
    "a version with a leading zero": header(VERSION, "0.1.00"),
    "no kid": header(KID, undefined),
    "an empty kid": header(KID, zeros(0)),
    "a kid in text": header(KID, serviceKey.kid),
    "no token reference": header(TOKEN_REFERENCE, undefined),
    "a token reference of 31 bytes": header(TOKEN_REFERENCE, REFERENCE.subarray(1)),
    "a token reference in hex": header(TOKEN_REFERENCE, hex(REFERENCE)),
    "no log URL": header(LOG, undefined),
    "a log URL that is not canonical": header(LOG, `${LOG_URL}/`),
    "a COSE label that Sello does not use": header(3, "application/cbor"),
    "a label in text": header("note", 1),
    "a label just above the private range": header(-65535, 1),
    "a label just below the private range": header(-262145, 1),
    "an empty crit": header(CRIT, []),
    "a crit that is not an array": header(CRIT, VERSION),
  },
  "version-unsupported": {
    "0.2.0": header(VERSION, "0.2.0"),
    "0.10.0": header(VERSION, "0.10.0"),
    "1.1.0": header(VERSION, "1.1.0"),
  },
  "algorithm-unsupported": {
    "no algorithm": header(ALG, undefined),
    ES256: header(ALG, -7),
    "-8 as a float": header(ALG, new Raw("f9c800")),
  },
  "critical-label-unknown": {
    "a private label marked critical": { header: headerWith([CRIT, [-70000]], [-70000, 1]) },
  },
  "kid-unknown": { "a kid that is not registered": header(KID, zeros(4)) },
  "signature-invalid": {
    "signed by another key": { sign: keyOf("stranger").sign },
    "signed over another header": part(0, headerWith([LOG, "https://other.example/api"])),
    "a signature whose S is not reduced": { sign: signWithUnreducedS },
  },
  "decryption-failed": {
    "sealed to another owner": { recipient: x25519KeyPair(secretOf("stranger")).publicKey },
    "sealed under another service": { info: ["sello/0.1.0/receipt", "other.example", REFERENCE] },
    "sealed under another token": { info: ["sello/0.1.0/receipt", SERVICE, hash("other")] },
    "sealed without the header as aad": { aad: zeros(0) },
    "a damaged tag": { payload: flipLastBit },
    "an encapsulated key of low order": { payload: (honest) => join(zeros(32), honest.subarray(32)) },
  },
  "body-malformed": {
    "a body of one byte, in a payload of 49": { body: zeros(1) },
    "a body that is an array": { body: cbor(BODY) },
    "keys out of order": { body: mapOf([...BODY.slice(0, 1), ...BODY.slice(1).reverse()]) },
    "a key twice": { body: mapOf([...BODY.slice(0, 1), ...BODY]) },
    "a byte after the body": { body: join(bodyWith(), zeros(1)) },
    "an unknown field in 0.1.0": body("a-later-field", 1),
    "in 0.1.1, a field before the timestamp": { ...header(VERSION, "0.1.1"), ...body("note", 1) },
    "in 0.1.1, a key that is not text": { ...header(VERSION, "0.1.1"), body: mapOf([...BODY, [true, 1]]) },
    "no timestamp": body("timestamp", undefined),
    "an untagged timestamp": body("timestamp", "2026-06-01T12:00:00Z"),
    "a timestamp in seconds, under tag 1": body("timestamp", new Tagged(1, 1_780_315_200)),
    "a timestamp that is not in UTC": time("2026-06-01T14:00:00+02:00"),
    "30 February": time("2026-02-30T12:00:00Z"),
    "no action type": body("action-type", undefined),
    "an action type that is not UTF-8": body("action-type", new Raw("61ff")),
    "no status": body("result-status", undefined),
    "an unknown status": body("result-status", "Success"),
    "a denial with an output hash": body("result-status", "denied"),
    "no input hash": body("action-input-hash", undefined),
    "an input hash of 31 bytes": body("action-input-hash", zeros(31)),
    "an output hash of 33 bytes": body("action-output-hash", zeros(33)),
    "null for the fields": body("service-defined-fields", null),
    "a service's fields that are not a map": body("service-defined-fields", { [SERVICE]: 1 }),
    "fields under a number": body("service-defined-fields", new Map([[1, {}]])),
    "a float longer than it need be": field("fa3fc00000"),
    "the value undefined": field("f7"),
    "a body nested 33 deep": body("service-defined-fields", nestedFields(33)),
  },
  "action-type-too-long": { "an action type of 513 bytes": body("action-type", `${"é".repeat(256)}x`) },
  "agent-mismatch": {
    "no agent identifier": body("agent-identifier", undefined),
    "another token's agent identifier": body("agent-identifier", hex(hash("other").subarray(0, 16))),
    "an agent identifier in capitals": body("agent-identifier", hex(REFERENCE.subarray(0, 16)).toUpperCase()),
  },
};
