import { createPublicKey, verify } from "node:crypto";
import { Decoder } from "cbor-x";
import fc from "fast-check";
import { expect, test } from "vitest";
import { utf8 } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { resolveSigner, verifyRegistry } from "../../src/identity/registry.ts";
import { ownerKeyClaim, parseToken, tokenReference } from "../../src/identity/token.ts";
import { type Action, encodeBody, type Fields, STATUSES } from "../../src/receipt/body.ts";
import { parseEnvelope, signEnvelope } from "../../src/receipt/envelope.ts";
import { encodeHeader } from "../../src/receipt/header.ts";
import { createSealer, unseal } from "../../src/receipt/seal.ts";
import { publicJson } from "../support/public-data.ts";
import { codeAfter, codeOf, digest, filled, flipped, hex, joined, unhex } from "./fixtures.ts";

// Each way for a receipt to be invalid, the version and crit rules among them, is a case in test-vectors/.

const owner = x25519KeyPair();
const key = signingKey("github-mcp-v1-2026-q2");
const signer = { service: "payments.example", publicKey: key.publicKey };
const route = {
  ...signer,
  key,
  tokenReference: digest("token"),
  ownerKey: owner.publicKey,
  logUrl: "https://rekor.example.com/api",
};
const action: Action = {
  actionType: "tools/call",
  inputHash: digest("in"),
  outputHash: digest("out"),
  status: "success",
  timestamp: 1_800_000_000_000,
};
const seal = async (changes: Partial<Action> = {}, fields?: Fields) =>
  createSealer(route)(
    encodeBody(
      { ...action, ...changes },
      route.tokenReference,
      fields && { service: signer.service, fields },
    ),
  );
const open = async (bytes: Uint8Array) => unseal(parseEnvelope(bytes), signer, [owner]);

test.for([0, 1, 2])("the protocol's vector %i opens, and its bytes are reproduced", async (i, context) => {
  const { common, vectors } = publicJson(context, "sello/sello-v0.1.json");
  const { receipt_body: fields, ...vector } = vectors[i];
  const signed = { bytes: utf8(common.registry_json), signature: common.registry_signature_base64url };
  const registry = verifyRegistry(signed, [unhex(common.keys.trust_root_public_key_ed25519)]);
  const ownerKey = x25519KeyPair(unhex(common.keys.owner_private_key_x25519));
  const reference = tokenReference(vector.authorization_token);
  expect(hex(reference)).toBe(vector.sello_token_ref);
  expect(ownerKeyClaim(parseToken(vector.authorization_token).claims)).toEqual(ownerKey.publicKey);

  const stated = {
    actionType: fields["action-type"],
    inputHash: unhex(fields["action-input-hash"]),
    outputHash: unhex(fields["action-output-hash"]),
    status: fields["result-status"],
    timestamp: Date.parse(fields.timestamp),
  };
  const envelope = parseEnvelope(unhex(vector.cose_sign1_envelope_hex));
  expect(await unseal(envelope, resolveSigner(registry, hex(envelope.header.kid)), [ownerKey])).toMatchObject(
    stated,
  );

  const header = encodeHeader({
    kid: unhex(common.kid_hex),
    tokenReference: reference,
    logUrl: common.log_url,
  });
  const serviceKey = signingKey("", unhex(common.keys.service_private_key_ed25519));
  expect(hex(encodeBody(stated, reference))).toBe(vector.receipt_body_cbor_hex);
  expect(hex(header)).toBe(vector.protected_header_hex);
  expect(hex(signEnvelope(header, unhex(vector.hpke_payload_hex), serviceKey))).toBe(
    vector.cose_sign1_envelope_hex,
  );
});

test("the parts have the sizes that the paper gives", async () => {
  const envelope = parseEnvelope(await seal());
  const parts = [(await open(envelope.bytes)).bytes, envelope.headerBytes, envelope.payload, envelope.bytes];
  expect(parts.map(({ length }) => length)).toEqual([234, 112, 282, 467]);
});

test("cbor-x and node:crypto read and verify the envelope as COSE_Sign1", async () => {
  const [header, unprotected, payload, signature] = new Decoder({ mapsAsObjects: false }).decode(
    await seal(),
  );
  const toBeSigned = joined(
    unhex("846a"),
    utf8("Signature1"),
    unhex("5870"),
    header,
    unhex("40 59011a"),
    payload,
  );
  const jwk = { kty: "OKP", crv: "Ed25519", x: Buffer.from(key.publicKey).toString("base64url") };
  expect(unprotected).toEqual(new Map());
  expect(verify(null, toBeSigned, createPublicKey({ key: jwk, format: "jwk" }), signature)).toBe(true);
});

test("what a service seals is what the owner reads, but a denial has no output", () =>
  fc.assert(
    fc.asyncProperty(
      fc.record({
        actionType: fc.string({ unit: "binary" }),
        status: fc.constantFrom(...STATUSES),
        timestamp: fc.integer({ min: 0, max: 4e12 }),
      }),
      fc.dictionary(fc.string(), fc.oneof(fc.string(), fc.integer(), fc.uint8Array())),
      async (changes, fields) => {
        const body = await open(await seal(changes, fields));
        expect(body).toMatchObject({
          ...action,
          ...changes,
          ...(changes.status === "denied" && { outputHash: filled(32, 0) }),
        });
        expect(body.fields).toEqual(new Map([[signer.service, new Map(Object.entries(fields))]]));
      },
    ),
    { numRuns: 15 },
  ));

test("a change to any one byte is refused", async () => {
  const bytes = await seal();
  for (let at = 0; at < bytes.length; at += at < 122 ? 1 : 9)
    expect(await codeAfter(open(flipped(bytes, at))), `byte ${at}`).not.toBe("ok");
});

test("every cut of an envelope is refused as malformed", async () => {
  const bytes = await seal();
  const codes = Array.from(bytes, (_, length) => codeOf(() => parseEnvelope(bytes.subarray(0, length))));
  expect(new Set(codes)).toEqual(new Set(["envelope-malformed"]));
});

test("an owner who has rotated keys opens with whichever fits", async () => {
  const envelope = parseEnvelope(await seal());
  expect(await codeAfter(unseal(envelope, signer, [x25519KeyPair(), owner]))).toBe("ok");
  expect(await codeAfter(unseal(envelope, signer, [x25519KeyPair()]))).toBe("decryption-failed");
});

test("an envelope may have 16 KiB and no more", async () => {
  const room = 16_384 - (await seal({}, { pad: filled(1000, 0) })).length + 1000;
  const largest = await seal({}, { pad: filled(room, 0) });
  expect([largest.length, await codeAfter(open(largest))]).toEqual([16_384, "ok"]);
  expect(await codeAfter(seal({}, { pad: filled(room + 1, 0) }))).toBe("envelope-too-large");
  expect(await codeAfter(open(joined(largest, filled(1, 0))))).toBe("envelope-too-large");
});

test.for(["a".repeat(512), `${"€".repeat(170)}aa`])(
  "an action type may have 512 bytes and no more (%#)",
  async (actionType) => {
    expect((await open(await seal({ actionType }))).actionType).toBe(actionType);
    expect(await codeAfter(seal({ actionType: `${actionType}a` }))).toBe("action-type-too-long");
  },
);
