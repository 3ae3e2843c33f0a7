import { Tagged } from "cborg";
import { hash, hex, LOG_URL, NOON, owner, REFERENCE, SERVICE, serviceKey, zeros } from "./cast.ts";
import {
  bodyWith,
  CRIT,
  envelopeOf,
  headerWith,
  INPUT_HASH,
  LOG,
  OUTPUT_HASH,
  type Recipe,
  TOKEN_REFERENCE,
  VERSION,
} from "./envelope.ts";
import { invalidReceipts, nestedFields, paddedTo } from "./invalid-receipts.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const shared = {
  operation:
    "Parse `envelope`, find its kid in `signers`, verify its signature, decrypt it with `ownerPrivateKey` and validate its body. Give the header's and the body's fields; `body` is the plaintext, and `fieldsOf` the keys of its service-defined fields.",
  common: {
    ownerPrivateKey: hex(owner.privateKey),
    signers: { [hex(serviceKey.kid)]: { service: SERVICE, publicKey: hex(serviceKey.publicKey) } },
  },
};

async function valid(name: string, recipe: Recipe, differences: object = {}): Promise<Case> {
  const expected = {
    tokenReference: hex(REFERENCE),
    logUrl: LOG_URL,
    actionType: "payments.refund",
    status: "success",
    timestamp: NOON,
    inputHash: hex(INPUT_HASH),
    outputHash: hex(OUTPUT_HASH),
    fieldsOf: [],
    body: hex(recipe.body ?? bodyWith()),
    ...differences,
  };
  return { name, input: { envelope: hex(await envelopeOf(recipe)) }, expected };
}

const at = (text: string): Recipe => ({ body: bodyWith({ timestamp: new Tagged(0, text) }) });
const withFields = (fields: unknown): Recipe => ({ body: bodyWith({ "service-defined-fields": fields }) });
const own = { fieldsOf: [SERVICE] };
const longest = "é".repeat(256);

export const validReceipts: Suite = {
  name: "receipts-valid",
  ...shared,
  cases: await Promise.all([
    valid("a success", {}),
    valid("an error", { body: bodyWith({ "result-status": "error" }) }, { status: "error" }),
    valid(
      "a denial",
      { body: bodyWith({ "result-status": "denied", "action-output-hash": zeros(32) }) },
      { status: "denied", outputHash: hex(zeros(32)) },
    ),
    valid("a fraction of a second", at("2026-06-01T12:00:00.25Z"), { timestamp: NOON + 250 }),
    valid("nanoseconds, which are cut", at("2026-06-01T12:00:00.999999999Z"), { timestamp: NOON + 999 }),
    valid("UTC written as an offset", at("2026-06-01T12:00:00+00:00")),
    valid(
      "an action type of 512 bytes",
      { body: bodyWith({ "action-type": longest }) },
      { actionType: longest },
    ),
    valid("crit names Sello's labels", { header: headerWith([CRIT, [VERSION, TOKEN_REFERENCE, LOG]]) }),
    valid("the first and last private labels", { header: headerWith([-65536, "x"], [-262144, [1, 2]]) }),
    valid("0.1.7, with a body field unknown to 0.1.0", {
      header: headerWith([VERSION, "0.1.7"]),
      body: bodyWith({ "a-later-field": 1 }),
    }),
    valid("a pre-release version", { header: headerWith([VERSION, "0.1.0-draft"]) }),
    valid(
      "a stream and a call number",
      withFields({ [SERVICE]: { "sello.stream": hash("stream").slice(0, 8), "sello.seq": 1 } }),
      own,
    ),
    valid(
      "fields of every type",
      withFields({ [SERVICE]: { a: [null, true, -1, 2n ** 63n, zeros(1)], b: 1.5, c: new Tagged(32, "x") } }),
      own,
    ),
    valid("another service's fields", withFields({ "a.example": { hop: 1 }, [SERVICE]: {} }), {
      fieldsOf: ["a.example", SERVICE],
    }),
    valid("a body nested 32 deep", withFields(nestedFields(32)), own),
    valid("an envelope of 16,384 bytes", await paddedTo(16_384)),
  ]),
};

export const refusedReceipts: Suite = {
  name: "receipts-invalid",
  ...shared,
  cases: await Promise.all(
    Object.entries(invalidReceipts).flatMap(([code, recipes]) =>
      Object.entries(recipes).map(async ([name, recipe]) =>
        refused(code, name, { envelope: hex(await envelopeOf(recipe)) }),
      ),
    ),
  ),
};
