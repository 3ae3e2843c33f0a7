import { generateKeyPair, SignJWT } from "jose";
import { describe, expect, test } from "vitest";
import { toHex, toText } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { withKey } from "../../src/identity/registry.ts";
import { parseToken, tokenReference, tokenReferences } from "../../src/identity/token.ts";
import { hashAction } from "../../src/receipt/action-hash.ts";
import { encodeCbor } from "../../src/receipt/cbor.ts";
import { signEnvelope } from "../../src/receipt/envelope.ts";
import { wholeSeconds } from "../../src/receipt/timestamp.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { handmadeLog, logKeys } from "../support/handmade-log.ts";
import { servedLog } from "../support/logs.ts";
import { cast, gist, SHOP } from "../support/trails.ts";

const SECOND = wholeSeconds(Date.now());
const numbered = (seq: number, stream = 1) => ({
  "sello.stream": new Uint8Array(8).fill(stream),
  "sello.seq": seq,
});

/** The real log, over HTTP. */
async function scene() {
  const log = await servedLog();
  const who = cast(log.url);
  const post = async (...receipts: Promise<Uint8Array>[]) => log.api.append(await Promise.all(receipts));
  return {
    ...who,
    log,
    post,
    read: (options?: Parameters<typeof who.report>[1]) => who.report(log.policy, options),
  };
}

/** Two logs under one policy. */
async function twoLogs() {
  const first = handmadeLog();
  const second = handmadeLog({ ...logKeys("https://second.test/api"), witnesses: first.keys.witnesses });
  const policy = async (secondEndpoint?: string) => {
    for (const log of [first, second]) log.commit();
    return parsePolicy(
      `${(await first.serve()).text}\n${second.logLine(secondEndpoint ?? (await second.serve()).endpoint)}`,
    );
  };
  return { ...cast(), first, second, policy, route: { logUrl: second.keys.url } };
}

test("the report has each receipt's contents and place", async () => {
  const { post, receipt, read, log, reference } = await scene();
  const { results } = await post(
    receipt("refund", { timestamp: SECOND + 250, fields: { order: 7, code: Uint8Array.of(0xab) } }),
  );
  const { index, time } = results[0] as { index: number; time: number };
  const report = await read();
  expect(report).toMatchObject({
    verdict: "verified",
    rejected: [],
    findings: [],
    logs: [{ url: log.url, completeness: "proven" }],
  });
  expect(Date.parse(report.events[0].integratedTime)).toBe(time);
  expect(report.events).toMatchObject([
    {
      service: SHOP,
      actionType: "refund",
      status: "success",
      timestamp: new Date(SECOND + 250).toISOString(),
      inputHash: toHex(hashAction("refund")),
      outputHash: toHex(hashAction("done")),
      tokenReference: toHex(reference),
      count: 1,
      receipts: [{ log: log.url, index, fields: { [SHOP]: { order: 7, code: "ab" } } }],
    },
  ]);
});

test("each way to fail has its own code, and no bad entry hides a good one", async () => {
  const { receipt, sealer, body, report, reference, key, issue } = cast();
  const header = (changes: [number, unknown][]) =>
    encodeCbor(
      new Map([
        [1, -8],
        [4, new TextEncoder().encode(key.kid)],
        [-65537, "0.1.0"],
        [-65538, reference],
        [-65539, "https://log.test/api"],
        ...changes,
      ] as [number, unknown][]),
    );
  const stranger = { tokenReference: tokenReference(issue()) };
  const bad = {
    "envelope-malformed": (await receipt("x")).slice(0, -1),
    "header-malformed": signEnvelope(header([[4, "text"]]), new Uint8Array(64), key),
    "version-unsupported": signEnvelope(header([[-65537, "0.2.0"]]), new Uint8Array(64), key),
    "critical-label-unknown": signEnvelope(
      header([
        [2, [-70000]],
        [-70000, 1],
      ]),
      new Uint8Array(64),
      key,
    ),
    "log-mismatch": await receipt("x", { route: { logUrl: "https://other.test/api" } }),
    "reference-mismatch": await receipt("x", { route: stranger }),
    "kid-unknown": await receipt("x", { route: { key: signingKey("nobody") } }),
    "signature-invalid": await receipt("x", { route: { key: signingKey(key.kid) } }),
    "decryption-failed": await receipt("x", { route: { ownerKey: x25519KeyPair().publicKey } }),
    "body-malformed": await sealer()(encodeCbor({ note: "not a receipt" })),
    "agent-mismatch": await sealer()(body("x", { route: stranger })),
  };
  const log = handmadeLog();
  for (const [code, envelope] of Object.entries(bad)) {
    log.add(envelope, reference);
    log.add(await receipt(`after ${code}`), reference);
  }
  log.commit();
  expect(gist(await report(await log.serve()))).toEqual({
    verdict: "found",
    actions: Object.keys(bad).map((code) => `after ${code}`),
    rejected: Object.keys(bad),
    findings: [],
    completeness: "proven",
  });
});

describe("tokens and keys", () => {
  test("a token is found however it was pasted, and once however often", async () => {
    const { post, receipt, read, token } = await scene();
    await post(receipt("a"));
    const { events } = await read({ tokens: [`Bearer ${token}\r\n`, ` bearer  ${token}`, token] });
    expect(events).toMatchObject([{ count: 1, flags: [], receipts: [{}] }]);
  });

  test("a respelled token is an error, and not an empty trail", async () => {
    const { read, token } = await scene();
    await expect(read({ tokens: [`${token}==`] })).rejects.toMatchObject({ code: "token-respelled" });
  });

  test("receipts under an ES256 token's twin are found", async () => {
    const { post, receipt, read, owner } = await scene();
    const token = await new SignJWT({ owner_hpke_pk: toText(owner.publicKey, "base64url") })
      .setProtectedHeader({ alg: "ES256" })
      .sign((await generateKeyPair("ES256")).privateKey);
    await post(
      ...tokenReferences(parseToken(token)).map((tokenReference, i) =>
        receipt(`${i}`, { route: { tokenReference } }),
      ),
    );
    expect(gist(await read({ tokens: [token] })).actions.sort()).toEqual(["0", "1"]);
  });

  test("the wrong owner key is named as the cause, and an old key works beside a new one", async () => {
    const { post, receipt, read, owner } = await scene();
    await post(receipt("a"));
    const other = x25519KeyPair();
    expect(gist(await read({ ownerKey: [other] }))).toMatchObject({
      verdict: "found",
      rejected: ["decryption-failed"],
      findings: ["owner-key-mismatch"],
    });
    expect(gist(await read({ ownerKey: [other, owner] }))).toMatchObject({
      verdict: "verified",
      actions: ["a"],
    });
  });

  test("a log that the token names and the policy lacks leaves the trail unchecked", async () => {
    const { read, issue, log } = await scene();
    const report = await read({ tokens: [issue([log.url, "https://unknown.test/api"])] });
    expect(gist(report)).toMatchObject({
      verdict: "unchecked",
      findings: ["log-untrusted"],
      completeness: "proven,unknown",
    });
  });
});

describe("events", () => {
  test("equal receipts in one second are one event, and a replay is flagged", async () => {
    const { post, receipt, read } = await scene();
    await post(...[100, 900, 1000].map((ms) => receipt("pay", { timestamp: SECOND + ms })));
    expect((await read()).events).toMatchObject([
      { count: 1, flags: ["replayed"], receipts: [{}, {}] },
      { count: 1, flags: [], receipts: [{}] },
    ]);
  });

  test("two real payments in one second count as two, and a copy of one does not", async () => {
    const { post, receipt, read } = await scene();
    const pay = (seq: number) => receipt("pay", { timestamp: SECOND, fields: numbered(seq) });
    await post(pay(1), pay(2));
    expect((await read()).events).toMatchObject([{ count: 2, flags: [] }]);
    await post(pay(2));
    expect((await read()).events).toMatchObject([{ count: 2, flags: ["replayed"] }]);
  });

  test("different actions in one second stay apart, and are flagged", async () => {
    const { post, receipt, read } = await scene();
    const zero = { timestamp: SECOND, outputHash: new Uint8Array(32) };
    await post(
      receipt("a", { ...zero, status: "denied" }),
      receipt("a", { ...zero, status: "error", fields: { "sello.outcome": "interrupted" } }),
      receipt("b", { timestamp: SECOND }),
    );
    expect((await read()).events).toMatchObject([
      { status: "denied", flags: ["same-second"] },
      { status: "error", outcome: "interrupted", flags: ["same-second"] },
      { actionType: "b", flags: ["same-second"] },
    ]);
  });

  test("a service's clock far from the log's is flagged, and is no fault", async () => {
    const { post, receipt, read } = await scene();
    await post(
      ...[-60, -2, 2, 60].map((minutes) =>
        receipt(`${minutes}`, { timestamp: Date.now() + minutes * 60_000 }),
      ),
    );
    expect(await read()).toMatchObject({
      verdict: "verified",
      events: [{ flags: ["logged-late"] }, { flags: [] }, { flags: [] }, { flags: ["clock-ahead"] }],
    });
  });

  test("one call in two logs is one event", async () => {
    const { first, second, policy, receipt, reference, report, route } = await twoLogs();
    const call = { timestamp: SECOND, fields: numbered(1) };
    first.add(await receipt("pay", call), reference);
    second.add(await receipt("pay", { ...call, route }), reference);
    expect((await report(await policy())).events).toMatchObject([
      { count: 1, flags: [], receipts: [{}, {}] },
    ]);
  });
});

describe("gaps", () => {
  test("a call that no log holds is found, and may only be late while it is recent", async () => {
    const { receipt, reference, report } = cast();
    const log = handmadeLog();
    const old = Date.now() - 60 * 60_000;
    for (const [seq, time] of [
      [2, old],
      [5, old],
      [2 ** 40, Date.now()],
    ]) {
      log.add(await receipt(`${seq}`, { fields: numbered(seq) }), reference, time);
    }
    log.add(await receipt("another stream", { fields: numbered(1, 2) }), reference);
    log.commit();
    expect(await report(await log.serve())).toMatchObject({
      verdict: "found",
      findings: [
        { code: "gap", mayBeLate: false, message: expect.stringContaining("call 1, 3 to 4 of") },
        { code: "gap", mayBeLate: true, message: expect.stringContaining(`call 6 to ${2 ** 40 - 1} of`) },
      ],
    });
  });

  test("a call that any log holds is no gap, and one that a silent log may hold is no accusation", async () => {
    const { first, second, policy, receipt, reference, report, route } = await twoLogs();
    second.add(await receipt("1", { fields: numbered(1), route }), reference);
    first.add(await receipt("2", { fields: numbered(2) }), reference);
    expect((await report(await policy())).verdict).toBe("verified");

    const down = await servedLog();
    await down.stopServing();
    expect(gist(await report(await policy(down.endpoint)))).toEqual({
      verdict: "unchecked",
      actions: ["2"],
      rejected: [],
      findings: ["unreachable", "gap"],
      completeness: "proven,unknown",
    });
  });

  test("two different receipts with one number are found", async () => {
    const { post, receipt, read } = await scene();
    await post(receipt("a", { fields: numbered(1) }), receipt("b", { fields: numbered(1) }));
    expect(gist(await read()).findings).toEqual(["call-number-reused"]);
  });

  test("another service cannot fill a gap", async () => {
    const { post, receipt, read, registry } = await scene();
    const route = { service: "other.example", key: signingKey("other") };
    await post(receipt("2", { fields: numbered(2) }), receipt("1", { fields: numbered(1), route }));
    expect(gist(await read({ registry: withKey(registry, route.service, route.key) })).findings).toEqual([
      "gap",
    ]);
  });
});

test("under a flood the real receipts come out, the list of rejections is bounded, and naming the service clears the verdict", async () => {
  const { post, receipt, read, registry: own, sealer } = await scene();
  const spammer = { service: "spam.example", key: signingKey("spam") };
  const registry = withKey(own, spammer.service, spammer.key);
  const junk = (count: number, route: object) =>
    Array.from({ length: count }, () => sealer(route)(Uint8Array.of(0)));
  await post(receipt("first", { timestamp: SECOND }));
  await post(...junk(3000, { key: signingKey("nobody") }));
  await post(...junk(5, spammer), receipt("last"));

  const flooded = await read({ registry });
  expect(gist(flooded)).toMatchObject({
    verdict: "found",
    actions: ["first", "last"],
    completeness: "proven",
  });
  expect([flooded.rejectedCount, flooded.rejected.length]).toEqual([3005, 1005]);

  expect(await read({ registry, services: [SHOP] })).toMatchObject({
    verdict: "verified",
    events: [{}, {}],
    others: [
      { service: null, count: 3000 },
      { service: spammer.service, count: 5 },
    ],
  });
  await expect(read({ services: ["shop.example"] })).rejects.toMatchObject({ code: "service-unknown" });
});
