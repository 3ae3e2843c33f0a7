import { generateKeyPairSync, sign } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import type { LogApi } from "../../src/client/log-api.ts";
import { toText } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { recordToken } from "../../src/identity/record-token.ts";
import { parseToken } from "../../src/identity/token.ts";
import { readTokenList } from "../../src/identity/token-file.ts";
import { reconstruct } from "../../src/owner/index.ts";
import { testLog } from "../support/logs.ts";
import { SERVICE, testNotary } from "../support/notaries.ts";
import { countIn, every, heard, until } from "./anchored.ts";

/** A notary under a clock that moves only when told to. Timers are real. */
async function anchor(options: Parameters<typeof testNotary>[0] = {}) {
  vi.useFakeTimers({ toFake: ["Date"], now: Math.floor(Date.now() / 1000) * 1000 });
  onTestFinished(() => void vi.useRealTimers());
  const log = await testLog();
  const link = { isDown: false };
  const api = {
    append: (...given) => (link.isDown ? Promise.reject(new Error("down")) : log.api.append(...given)),
  } as LogApi;
  const made = await testNotary({ log, connect: () => api, ...options });
  const folder = join(made.dir, "outbox/anchored");
  const files = () => readdirSync(folder).filter((name) => name.endsWith(".json"));
  const read = (query: object) =>
    reconstruct({ dir: made.dir, policy: log.policy, connect: log.connect, ownerStore: false, ...query });
  const pass = (ms: number) => void vi.setSystemTime(Date.now() + ms);
  return { ...made, link, folder, files, read, pass };
}

test("an anchor that is told of a token beats once an interval, uncalled, and stops at its expiry", async () => {
  const { notary, issue, report, pass, folder } = await anchor();
  const token = issue(every(10, 20));
  expect(await notary.anchor(token)).toMatchObject({ service: SERVICE, interval: 10 });
  await notary.anchor(`Bearer ${token}`);
  pass(10_000);
  await heard(report, 2);
  pass(10_000);
  await until(() => readdirSync(folder).every((name) => !/^\d/.test(name)));
  expect(await report()).toMatchObject({
    verdict: "verified",
    events: [],
    heartbeats: [{ service: SERVICE, named: true, count: 2, delayed: 0 }],
  });
  await expect(notary.anchor(token)).rejects.toMatchObject({ code: "token-expired" });
});

test("it learns from a call too, and heartbeats take no call's number", async () => {
  const { notary, issue, report, receipts, pass } = await anchor();
  const token = issue(every(10));
  const echo = notary.wrap("echo", (input) => input);
  await echo(1, { token });
  pass(10_000);
  await heard(report, 2);
  await echo(2, { token });
  expect((await receipts()).map(({ seq }) => seq)).toEqual([1, 2]);
});

test("a call cannot pass for a heartbeat, whatever its name, hashes or fields", async () => {
  const { notary, issue, report } = await anchor();
  const token = issue(every(10));
  const zero = new Uint8Array(32);
  const call = await notary.begin({ token, actionType: "sello.heartbeat", inputHash: zero });
  const { iat, exp } = call.claims as Record<string, number>;
  const fields = { "sello.heartbeat": { interval: 10, from: iat, until: exp } };
  await call.finish({ status: "success", outputHash: zero, fields });
  expect(await report()).toMatchObject({
    events: [{ actionType: "sello.heartbeat" }],
    heartbeats: [{ count: 1 }],
  });
});

test("a service that the token does not name makes none, and keeps nothing", async () => {
  const { notary, issue, token: plain, folder } = await anchor();
  const token = issue({ heartbeats: { anchors: ["other.example"], interval: 10 } });
  await notary.wrap("echo", (input) => input)(1, { token });
  for (const given of [token, plain])
    await expect(notary.anchor(given)).rejects.toMatchObject({ status: 403, code: "not-an-anchor" });
  await expect(notary.anchor(`${token.slice(0, -6)}AAAAAA`)).rejects.toMatchObject({ status: 401 });
  expect(existsSync(folder)).toBe(false);
});

test("a token for other services, or for later, is anchored, and beats from its nbf", async () => {
  const { notary, issue, report, pass } = await anchor();
  const token = issue({ ...every(10), claims: { aud: "other.example", nbf: Date.now() / 1000 + 40 } });
  await notary.anchor(token);
  expect(countIn(await report())).toBe(0);
  pass(40_000);
  expect(await heard(report, 1)).toMatchObject({ verdict: "verified" });
});

test("a claim out of bounds refuses the call, and the owner sees why", async () => {
  const { notary, issue, report } = await anchor();
  const token = issue({ claims: { exp: undefined, sello_heartbeats: every(10).heartbeats } });
  const code = "token-heartbeats-invalid";
  await expect(notary.begin({ token, actionType: "pay" })).rejects.toMatchObject({ status: 401, code });
  expect(await report()).toMatchObject({ events: [{ status: "denied" }], findings: [{ code }] });
});

test("a full anchor refuses a new token's calls, serves the rest, and has room again after an expiry", async () => {
  const { notary, issue, token: plain, report, pass, errors } = await anchor({ maxHeartbeatsPerMinute: 7 });
  const [first, second, slow] = [issue(every(10, 20)), issue(every(10)), issue(every(3600))];
  const run = vi.fn();
  const pay = (token: string) => notary.wrap("pay", run)(1, { token });
  await pay(first);
  await expect(pay(second)).rejects.toMatchObject({ status: 503, code: "anchor-full" });
  await Promise.all([pay(first), pay(plain), pay(slow)]);
  expect(run).toHaveBeenCalledTimes(4);
  expect(errors.map(({ code }) => code)).toEqual(["anchor-full"]);
  expect((await report([second])).events).toMatchObject([{ status: "denied" }]);
  pass(20_000);
  await pay(second);
  expect(notary.status().anchored).toBe(2);
});

test("tokens that come together cannot overfill an anchor, and a repeated one takes one place", async () => {
  const { notary, issue, files } = await anchor({ maxHeartbeatsPerMinute: 3 });
  const tokens = Array.from({ length: 5 }, () => issue(every(60)));
  const results = await Promise.allSettled([...tokens, ...tokens].map((token) => notary.anchor(token)));
  expect(results.filter(({ status }) => status === "fulfilled")).toHaveLength(6);
  expect(files()).toHaveLength(3);
});

test("a token that cannot be kept on disk has its calls refused", async () => {
  const { notary, issue, folder } = await anchor();
  writeFileSync(folder, "");
  await expect(notary.check(issue(every(10)))).rejects.toMatchObject({
    status: 503,
    code: "anchor-unwritable",
  });
});

test("what is kept on disk is no part of the token, and a further recipient survives a restart", async () => {
  const { notary, open, issue, read, pass, folder, files } = await anchor();
  const regulator = x25519KeyPair();
  const token = issue({ ...every(10), recipients: [regulator.publicKey], claims: { sub: "agent-7" } });
  await notary.anchor(token);
  await notary.close();
  const kept = readFileSync(join(folder, files()[0]), "utf8");
  for (const part of [...token.split("."), parseToken(token).claims.jti, "agent-7"])
    expect(kept).not.toContain(part);
  pass(10_000);
  await open();
  expect(await heard(() => read({ scan: true, ownerKey: [regulator] }), 2)).toMatchObject({
    verdict: "verified",
    heartbeats: [{ named: false }],
  });
});

test("a newer format stops the service, and a damaged file costs only its own token", async () => {
  const { notary, open, issue, folder, files, errors } = await anchor();
  const tokens = [issue(every(10)), issue(every(10))];
  for (const token of tokens) await notary.anchor(token);
  await notary.close();
  writeFileSync(join(folder, files()[0]), "{");
  const next = await open();
  expect([next.status().anchored, errors.map(({ code }) => code)]).toEqual([1, ["heartbeat-failed"]]);
  for (const token of tokens) await next.check(token);
  expect(next.status().anchored).toBe(2);
  writeFileSync(join(folder, "FORMAT"), "sello anchor store 2\n");
  await expect(open()).rejects.toMatchObject({ code: "store-format" });
});

test("notaries on one outbox make one heartbeat an interval between them, and carry on for each other", async () => {
  const { notary, open, issue, report, pass } = await anchor();
  const others = [await open(), await open()];
  await notary.anchor(issue(every(10)));
  pass(10_000);
  await heard(report, 2);
  await notary.close();
  pass(10_000);
  await heard(report, 3);
  for (const other of others) await other.close();
  expect(await report()).toMatchObject({ verdict: "verified", heartbeats: [{ count: 3 }] });
});

test("heartbeats that an outage delayed are counted as late, and are no silence", async () => {
  const { notary, issue, report, link, pass } = await anchor();
  link.isDown = true;
  await notary.anchor(issue(every(10)));
  for (const depth of [2, 3, 4]) {
    pass(10_000);
    await until(() => notary.status().depth === depth);
  }
  link.isDown = false;
  expect(await report()).toMatchObject({
    verdict: "verified",
    heartbeats: [{ count: 4, delayed: 2, longestDelayMs: 30_000 }],
  });
});

test("in an outage heartbeats leave half of the outbox to calls, and hold up no close", async () => {
  const { notary, issue, link, pass, errors } = await anchor({ maxPendingBytes: 800, waitForProofMs: 1 });
  link.isDown = true;
  const token = issue(every(10));
  await notary.anchor(token);
  pass(10_000);
  await until(() => errors.some(({ code }) => code === "heartbeat-failed"));
  expect(notary.status().depth).toBe(1);
  expect(await notary.wrap("echo", (input) => input)(1, { token })).toBe(1);
  await notary.close(0);
});

test("an ES256 token and its twin are one token, to the anchor and to an owner with only a record", async () => {
  const { privateKey: key, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const { notary, issue, read, dir, files } = await anchor({
    issuers: [{ keys: publicKey.export({ format: "jwk" }) }],
  });
  const signed = `${Buffer.from('{"alg":"ES256"}').toString("base64url")}.${issue(every(10)).split(".")[1]}`;
  const signature = sign("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" });
  const order = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;
  const negated = (order - BigInt(`0x${signature.toString("hex", 32)}`)).toString(16).padStart(64, "0");
  const [token, twin] = [signature, Buffer.from(signature.toString("hex", 0, 32) + negated, "hex")].map(
    (bytes) => `${signed}.${toText(bytes, "base64url")}`,
  );
  await notary.check(twin);
  await notary.anchor(token);
  await notary.flush();
  expect(files()).toHaveLength(1);
  await recordToken(join(dir, "record"), token);
  for (const query of [{ tokens: [token] }, await readTokenList([join(dir, "record")])])
    expect((await read(query)).heartbeats).toMatchObject([{ named: true, count: 1 }]);
});
