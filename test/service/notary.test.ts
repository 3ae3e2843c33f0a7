import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { toHex, toText, utf8 } from "../../src/crypto/bytes.ts";
import { sha256 } from "../../src/crypto/primitives.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { Denied } from "../../src/index.ts";
import { replay } from "../../src/service/outbox/record.ts";
import { testLog } from "../support/logs.ts";
import { hashHex, SERVICE, testNotary } from "../support/notaries.ts";

const ZERO = "00".repeat(32);
const TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
const circular: Record<string, unknown> = {};
circular.self = circular;

function signed(key: { sign(message: Uint8Array): Uint8Array }, claims: object) {
  const text = [{ alg: "EdDSA" }, claims]
    .map((part) => toText(utf8(JSON.stringify(part)), "base64url"))
    .join(".");
  return `${text}.${toText(key.sign(utf8(text)), "base64url")}`;
}

describe("wrap", () => {
  test("gives a success, an error and a denial their receipts, numbered in one stream", async () => {
    const { notary, token, receipts } = await testNotary();
    const refund = notary.wrap("refund", ({ amount }: { amount: number }, { fields }) => {
      fields.amount = amount;
      if (amount > 500) throw new Denied("too much", "over-limit");
      if (amount < 0) throw new RangeError("negative");
      return { refunded: amount };
    });
    expect(await refund({ amount: 5 }, { token: `bearer ${token}`, traceparent: TRACE })).toEqual({
      refunded: 5,
    });
    await expect(refund({ amount: -1 }, { token, traceparent: "junk" })).rejects.toThrow(RangeError);
    await expect(refund({ amount: 900 }, { token })).rejects.toThrow(Denied);

    const rows = await receipts();
    expect(rows).toMatchObject([
      {
        seq: 1,
        service: SERVICE,
        status: "success",
        inputHash: hashHex({ amount: 5 }),
        outputHash: hashHex({ refunded: 5 }),
        fields: { amount: 5, "sello.traceparent": TRACE },
      },
      { seq: 2, status: "error", outputHash: hashHex({ name: "RangeError", message: "negative" }) },
      { seq: 3, status: "denied", outputHash: ZERO, fields: { amount: 900, "sello.reason": "over-limit" } },
    ]);
    expect(rows[1]?.fields).not.toHaveProperty(["sello.traceparent"]);
    expect(new Set(rows.map(({ fields }) => fields["sello.stream"])).size).toBe(1);
  });

  test("hashes the input before the handler changes it, and stamps the end of the action", async () => {
    const { notary, token, receipts } = await testNotary();
    let ended = 0;
    await notary.wrap("slow", async (input: number[]) => {
      input.push(2);
      await new Promise((resolve) => setTimeout(resolve, 30));
      ended = Date.now();
    })([1], { token });
    const [row] = await receipts();
    expect(row).toMatchObject({ inputHash: hashHex([1]), outputHash: hashHex(null) });
    expect(Date.parse(row?.timestamp as string)).toBeGreaterThanOrEqual(ended);
  });

  test("counts equal concurrent calls one by one", async () => {
    const { notary, token, report } = await testNotary();
    const pay = notary.wrap("pay", () => "ok");
    await Promise.all(Array.from({ length: 200 }, () => pay(1, { token })));
    const { verdict, events } = await report();
    expect([verdict, events.reduce((sum, { count }) => sum + count, 0)]).toEqual(["verified", 200]);
  });
});

describe("a refusal", () => {
  test("of a token that is missing or not authentic is a 401, with no action and no receipt", async () => {
    const { notary, issue, receipts } = await testNotary();
    const handler = vi.fn();
    for (const [token, code] of [
      [undefined, "token-missing"],
      ["", "token-missing"],
      ["opaque", "token-malformed"],
      [issue({ issuerKey: signingKey("stranger") }), "token-signature-invalid"],
    ]) {
      await expect(notary.wrap("pay", handler)(1, { token })).rejects.toMatchObject({ status: 401, code });
    }
    expect(handler).not.toHaveBeenCalled();
    expect(await receipts()).toEqual([]);
    expect(notary.status().running).toBe(0);
  });

  test.for([
    ["token-expired", 401, { lifetimeSeconds: -1 }, {}],
    ["token-audience", 401, { claims: { aud: "another" } }, {}],
    ["token-not-yet-valid", 401, { claims: { nbf: 4e9 } }, {}],
    ["action-type-too-long", 400, {}, { actionType: "é".repeat(300) }],
    ["value-unhashable", 400, {}, { input: { amount: 1n } }],
    ["fields-invalid", 500, {}, { fields: { "sello.seq": 1 } }],
    ["fields-invalid", 500, {}, { fields: { price: 1.5 } }],
    ["fields-invalid", 500, {}, { fields: { note: "x".repeat(9000) } }],
  ] as const)(
    "of an authentic token, for %s, has a denied receipt",
    async ([code, status, claims, request]) => {
      const { notary, issue, receipts } = await testNotary();
      const refused = notary.begin({ token: issue(claims), actionType: "pay", ...request });
      await expect(refused).rejects.toMatchObject({ code, status, receipt: { seq: 1 } });
      expect(await receipts()).toMatchObject([{ status: "denied", fields: { "sello.reason": code } }]);
    },
  );

  test("comes before the action if the owner cannot be sent a receipt", async () => {
    const { notary, issue, keys } = await testNotary();
    for (const [token, status, code] of [
      [signed(keys.issuer, {}), 401, "owner-key-missing"],
      [issue({ ownerKey: new Uint8Array(32) }), 401, "owner-key-invalid"],
      [issue({ logs: ["https://elsewhere.test/api"] }), 403, "no-shared-log"],
    ] as const) {
      await expect(notary.begin({ token, actionType: "pay" })).rejects.toMatchObject({ status, code });
    }
  });

  test("by check leaves no receipt", async () => {
    const { notary, issue, receipts } = await testNotary({ audience: ["a", "b"] });
    expect(await notary.check(issue({ claims: { aud: ["b"], sub: "me" } }))).toMatchObject({
      notarized: true,
      claims: { sub: "me" },
    });
    await expect(notary.check(issue({ claims: { aud: SERVICE } }))).rejects.toMatchObject({
      code: "token-audience",
    });
    expect(await receipts()).toEqual([]);
  });

  test("spares, with mixed clients, only a valid token that has no owner key", async () => {
    const { notary, keys, issue } = await testNotary({ allowTokensWithoutOwnerKey: true });
    const call = await notary.begin({ token: signed(keys.issuer, {}), actionType: "pay" });
    expect([call.notarized, await call.finish({ status: "success" })]).toEqual([false, undefined]);
    const stranger = signed(signingKey("stranger"), {});
    for (const token of [
      undefined,
      stranger,
      signed(keys.issuer, { exp: 1 }),
      issue({ ownerKey: new Uint8Array(32) }),
    ])
      await expect(notary.begin({ token, actionType: "pay" })).rejects.toMatchObject({ status: 401 });
    expect(notary.status()).toMatchObject({ running: 0, depth: 0 });
  });
});

describe("finish", () => {
  test("makes one receipt however often it is called, and identifies it", async () => {
    const log = await testLog();
    const append = vi.fn(log.api.append);
    const { notary, token, receipts } = await testNotary({ log, connect: () => ({ ...log.api, append }) });
    const call = await notary.begin({ token, actionType: "upload", inputHash: new Uint8Array(32) });
    const [first, second] = await Promise.all([
      call.finish({ status: "success", inputHash: sha256(utf8("body")), outcome: "undelivered" }),
      call.fail(new Error("late")),
    ]);
    expect(await receipts()).toMatchObject([
      { status: "success", outcome: "undelivered", inputHash: hashHex(utf8("body")) },
    ]);
    const envelopeHash = toHex(sha256(append.mock.calls[0]?.[0][0] as Uint8Array));
    expect(first).toEqual({
      service: SERVICE,
      stream: expect.stringMatching(/^[0-9a-f]{16}$/),
      seq: 1,
      logs: [{ url: log.url, envelopeHash }],
    });
    expect(second).toBe(first);
  });

  test("keeps the receipt of a result with no JSON form, and of the fields that are valid", async () => {
    const { notary, token, receipts, errors } = await testNotary();
    for (const bad of [1n, circular]) {
      const call = await notary.begin({ token, actionType: "pay", fields: { early: "x".repeat(8000) } });
      const fields = { good: [1], bad, flag: true, huge: "x".repeat(500), "sello.seq": 9 } as never;
      await call.finish({ status: "success", output: bad, fields });
    }
    const rows = await receipts();
    expect(rows).toMatchObject(
      [1, 2].map((seq) => ({ seq, status: "success", outcome: "unhashable", outputHash: ZERO })),
    );
    expect(Object.keys(rows[0]?.fields ?? {}).sort()).toEqual([
      "early",
      "good",
      "sello.outcome",
      "sello.seq",
      "sello.stream",
    ]);
    expect(errors.map(({ code }) => code)).toEqual(Array(8).fill("fields-invalid"));
  });

  test("gives the owner a readable receipt whatever the values", async () => {
    const { notary, token, receipts } = await testNotary();
    const text = fc.oneof(
      fc.string({ unit: "binary" }),
      fc.constantFrom(
        "\ud800",
        "a\udc00",
        "\ufeffa",
        "__proto__",
        "constructor",
        "toJSON",
        "asCID",
        "/",
        "bytes",
      ),
    );
    const anything = fc.anything({
      key: text,
      values: [text, fc.integer(), fc.double(), fc.uint8Array()],
      withBigInt: true,
      withDate: true,
      withMap: true,
      withSparseArray: true,
      withNullPrototype: true,
    });
    const samples = fc.sample(fc.tuple(text, anything, fc.dictionary(text, anything), fc.boolean()), {
      numRuns: 300,
      seed: 1,
    });
    await Promise.all(
      samples.map(async ([name, output, fields, throws]) => {
        const call = await notary.begin({ token, actionType: name });
        await (throws
          ? call.fail(output, fields as never)
          : call.finish({ status: "success", output, reason: name, fields: fields as never }));
      }),
    );
    expect(await receipts()).toHaveLength(300);
  });

  test("waits for the proof when asked to, but no longer than asked", async () => {
    const { notary, token, receipts, open, log } = await testNotary({ waitForProofMs: 30_000 });
    const id = await (await notary.begin({ token, actionType: "pay" })).finish({ status: "success" });
    expect(notary.status().depth).toBe(0);
    expect(await receipts()).toMatchObject([{ index: id?.logs[0]?.index ?? -1 }]);

    const api = log.connect?.(log.policy.logs[0] as never) as never as object;
    const stuck = await open({
      waitForProofMs: 20,
      connect: () => ({ ...api, append: () => new Promise(() => {}) }) as never,
    });
    const late = await (await stuck.begin({ token, actionType: "pay" })).finish({ status: "success" });
    expect(late?.logs[0]).not.toHaveProperty("index");
    expect(stuck.status().depth).toBe(1);
  });
});

test("the outbox holds no plaintext and no token", async () => {
  const { notary, token, dir } = await testNotary();
  const call = await notary.begin({
    token,
    actionType: "secret-action",
    input: "secret-input",
    fields: { note: "secret-note" },
  });
  await call.finish({ status: "success", output: "secret-output" });
  await notary.begin({ token, actionType: "secret-action" });
  const files = readdirSync(join(dir, "outbox"))
    .map((name) => join(dir, "outbox", name))
    .filter((path) => statSync(path).isFile());
  const raw = files.map((path) => readFileSync(path));
  const envelopes = raw.flatMap((bytes) => replay(bytes).entries.map(({ envelope }) => envelope));
  expect(envelopes.length).toBeGreaterThan(0);
  const everything = Buffer.concat([...raw, ...envelopes]);
  for (const secret of ["secret", ...token.split("."), Buffer.from(hashHex("secret-input"), "hex")])
    expect(everything.includes(secret)).toBe(false);
});
