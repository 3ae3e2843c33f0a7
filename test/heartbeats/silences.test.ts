import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { toHex } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { withKey } from "../../src/identity/registry.ts";
import { issueToken, tokenReference } from "../../src/identity/token.ts";
import { openOwner } from "../../src/owner/index.ts";
import { updateOf } from "../../src/owner/news.ts";
import { silencesOf } from "../../src/owner/silences.ts";
import { HEARTBEAT } from "../../src/receipt/heartbeat.ts";
import { testLog } from "../support/logs.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast, gist, lying, SHOP } from "../support/trails.ts";

const FROM = 1_780_315_200;

/** A token with a heartbeat a minute for an hour. Times are minutes into its life. */
async function scene() {
  let minute = 0;
  const now = () => (FROM + minute * 60) * 1000;
  const log = await testLog({ now });
  const people = cast();
  const schedule = { interval: 60, from: FROM, until: FROM + 3600 };
  const token = issueToken({
    issuerKey: signingKey("issuer"),
    ownerKey: people.owner.publicKey,
    heartbeats: { anchors: [SHOP], interval: 60 },
    claims: { iat: schedule.from, exp: schedule.until },
  });
  const route = { tokenReference: tokenReference(token) };
  /** Moves the clock on, and has the log cosigned there. */
  async function at(later: number) {
    minute = later;
    await log.api.append([await people.receipt("someone else's")]);
  }
  /** Moves the clock on, and leaves the log behind. */
  function pass(later: number) {
    minute = later;
  }
  async function beat(dated: number, previous?: number, change: object = {}) {
    minute = Math.max(minute, dated);
    const said = { ...schedule, ...(previous !== undefined && { previous: FROM + previous * 60 }) };
    const timestamp = (FROM + dated * 60) * 1000;
    const parts = { ...HEARTBEAT, timestamp, route, fields: { "sello.heartbeat": said }, ...change };
    await log.api.append([await people.receipt(HEARTBEAT.actionType, parts)]);
  }
  const report = (options: object = {}) =>
    people.report(log.policy, { connect: log.connect, tokens: [token], now, ...options });
  return { ...people, log, token, reference: toHex(route.tokenReference), now, at, pass, beat, report };
}

test("an anchor that never learned of the token is overdue, and then silent up to the token's expiry", async () => {
  const { at, report } = await scene();
  await at(2);
  expect(gist(await report())).toMatchObject({ verdict: "verified" });
  await at(5);
  expect(gist(await report())).toMatchObject({ verdict: "unchecked", findings: ["heartbeats-overdue"] });
  await at(90);
  expect(await report()).toMatchObject({
    verdict: "found",
    findings: [
      { code: "anchor-silent", silence: { from: "2026-06-01T12:00:00Z", until: "2026-06-01T13:00:00Z" } },
    ],
    heartbeats: [{ count: 0, last: null }],
  });
});

test("an anchor that never beat is silent, even for a token that is too short to hold a silence", async () => {
  const { at, report, owner } = await scene();
  const brief = issueToken({
    issuerKey: signingKey("issuer"),
    ownerKey: owner.publicKey,
    heartbeats: { anchors: [SHOP], interval: 60 },
    claims: { iat: FROM, exp: FROM + 120 },
  });
  await at(2);
  expect(gist(await report({ tokens: [brief] })).findings).toEqual([]);
  await at(20);
  expect((await report({ tokens: [brief] })).findings).toMatchObject([
    { code: "anchor-silent", silence: { from: "2026-06-01T12:00:00Z", until: "2026-06-01T12:02:00Z" } },
  ]);
});

test("a private lookup and a further recipient hear the same silence as the owner", async () => {
  const { beat, report, token } = await scene();
  const regulator = x25519KeyPair();
  const route = { tokenReference: tokenReference(token), recipients: [regulator.publicKey] };
  await beat(0, undefined, { route });
  await beat(5, 0, { route });
  const { findings } = await report();
  expect(findings).toMatchObject([{ code: "anchor-silent" }]);
  for (const query of [{ hideAmong: 2 }, { tokens: [], scan: true, ownerKey: [regulator] }])
    expect(await report(query)).toMatchObject({ events: [], findings, heartbeats: [{ count: 2 }] });
});

test("a live view does not blame an anchor in the minute after a log's long outage", async () => {
  const { at, pass, beat, log, now, token, owner, registry } = await scene();
  const options = { ownerKey: [owner], registry, policy: log.policy, connect: log.connect, now, pollMs: 1 };
  const opened = await openOwner({ ...options, ownerStore: false });
  onTestFinished(opened.close);
  await beat(0);
  const updates = opened.follow({ tokens: [token] })[Symbol.asyncIterator]();
  const next = async () => gist((await updates.next()).value.report).findings;
  expect(await next()).toEqual([]);
  pass(20);
  expect(await next()).toContain("heartbeats-unchecked");
  await at(20);
  expect(await next()).toEqual(["heartbeats-overdue"]);
  await at(21);
  expect(await next()).toEqual(["anchor-silent"]);
});

test("a growing silence is news once", async () => {
  const { at, beat, report } = await scene();
  await beat(0);
  await at(20);
  const earlier = await report();
  await at(70);
  const later = await report();
  expect(later.findings[0].silence?.until).not.toBe(earlier.findings[0].silence?.until);
  expect(updateOf(later, earlier).news.findings).toEqual([]);
});

test("nobody is accused on an answer that may lack heartbeats", async () => {
  const { log, beat, report, registry } = await scene();
  await beat(0);
  await beat(20, 0);
  expect(gist(await report()).findings).toEqual(["anchor-silent"]);
  const others = withKey(registry, "other.example", signingKey("other"));
  for (const options of [
    { connect: () => lying((page) => ({ ...page, entries: [] }))(log.api) },
    { now: () => (FROM + 7200) * 1000 },
    { registry: others, services: ["other.example"] },
  ]) {
    const { findings } = gist(await report(options));
    expect(findings).toContain("heartbeats-unchecked");
    expect(findings).not.toContain("anchor-silent");
  }
  expect(gist(await report({ ownerKey: [x25519KeyPair()] })).findings).toEqual(["owner-key-mismatch"]);
});

test("a retired log does not end the checking of heartbeats", async () => {
  const { log, now, beat, report } = await scene();
  const retired = await testLog({ url: "https://old.test/api", now });
  const final = join(tempDir(), "final");
  writeFileSync(final, await retired.api.checkpoint());
  await beat(0);
  await beat(20, 0);
  const policy = { ...log.policy, logs: [...log.policy.logs, ...retired.policy.logs] };
  const connect = ({ url }) => (url === log.url ? log.api : retired.api);
  expect(gist(await report({ policy, connect, final: [final] })).findings).toEqual(["anchor-silent"]);
});

test("with a bare reference or a scan, an anchor is held to its own word", async () => {
  const { beat, report, reference, issue } = await scene();
  await beat(0);
  await beat(5, 0);
  for (const query of [{ references: [reference] }, { scan: true }])
    expect(await report({ tokens: [], ...query })).toMatchObject({
      events: [],
      findings: [{ code: "anchor-silent" }],
      heartbeats: [{ named: false, count: 2 }],
    });
  expect(gist(await report({ tokens: [issue()], scan: true })).findings).toContain("token-unknown");
});

test("another service's heartbeats do not stand in for the anchor's", async () => {
  const { beat, report, registry, token } = await scene();
  const key = signingKey("other");
  const route = { tokenReference: tokenReference(token), service: "other.example", key };
  for (const minute of [0, 2, 4]) await beat(minute, undefined, { route });
  const { findings } = await report({ registry: withKey(registry, "other.example", key) });
  expect(findings).toMatchObject([{ silence: { service: SHOP } }]);
});

test("heartbeats that are made ahead of their time do not cover it", async () => {
  const { at, beat, report } = await scene();
  for (let minute = 0; minute < 30; minute += 2)
    await beat(0, undefined, { timestamp: (FROM + minute * 60) * 1000 });
  await at(30);
  expect((await report()).findings).toMatchObject([
    { silence: { from: "2026-06-01T12:05:00Z", open: true } },
  ]);
});

test("whenever an anchor is killed, under an interval down is no silence, and three are one", () => {
  const schedule = { interval: 1, from: 0, until: 30 };
  const down = fc.oneof(fc.integer({ min: 0, max: 1000 }), fc.integer({ min: 3000, max: 9000 }));
  fc.assert(
    fc.property(fc.integer({ min: 1000, max: 15_000 }), down, (killed, downMs) => {
      const back = killed + downMs;
      const seconds = Array.from({ length: 30 }, (_, i) => i * 1000);
      const times = [...seconds.filter((t) => t <= killed), back, ...seconds.filter((t) => t > back)];
      const beats = times.map((time, i) => ({ time, logged: time, previous: times[i - 1] }));
      const found = silencesOf({ service: SHOP, tokenReference: "", schedule, isNamed: true, beats }, 30_000);
      expect(found.map(({ code }) => code)).toEqual(downMs > 1000 ? ["anchor-silent"] : []);
    }),
  );
});
