import { join } from "node:path";
import { expect, test } from "vitest";
import { toHex } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { kidHex, withKey } from "../../src/identity/registry.ts";
import { tokenReference } from "../../src/identity/token.ts";
import { packLeaves } from "../../src/owner/batch.ts";
import { createInspector } from "../../src/owner/inspector.ts";
import { Sieve } from "../../src/owner/sieve.ts";
import { handmadeLog } from "../support/handmade-log.ts";
import { withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast, gist, SHOP } from "../support/trails.ts";

const stranger = x25519KeyPair();

function scene() {
  const who = cast();
  const log = handmadeLog();
  log.commit(Date.now() - 60_000);
  /** Logs a receipt, by default the owner's under the known token. */
  const add = async (action: string, route: object & { tokenReference?: Uint8Array } = {}, time?: number) =>
    log.add(await who.receipt(action, { route }), route.tokenReference ?? who.reference, time);
  const scan = async (options: Parameters<typeof who.report>[1] = {}, quorum?: string) => {
    log.commit();
    return who.report(await log.serve(undefined, quorum), { tokens: [], scan: true, ...options });
  };
  return { ...who, log, add, scan, another: () => tokenReference(who.issue()) };
}

test("a scan needs no token or auditor to be proven, and others' receipts are not rejected", async () => {
  const { add, scan, another } = scene();
  await add("mine");
  await add("theirs", { tokenReference: another(), ownerKey: stranger.publicKey });
  await add("mine too", { tokenReference: another() });
  expect(gist(await scan({}, "group plain 2 w1 w2 w3\nquorum plain"))).toEqual({
    verdict: "verified",
    actions: ["mine", "mine too"],
    rejected: [],
    findings: [],
    completeness: "proven",
  });
  expect(gist(await scan({}, "group plain any w1 w2 w3\nquorum plain")).completeness).toBe("attested");
});

test("no planted entry hides a token", async () => {
  const { add, scan, log, key, sealer, reference, registry } = scene();
  const other = { service: "other.example", key: signingKey("other") };
  await add("forged", { key: signingKey(key.kid), ownerKey: stranger.publicKey });
  await add("for another log", { logUrl: "https://other.test/api", ownerKey: stranger.publicKey });
  await add("another service's", { ...other, ownerKey: stranger.publicKey });
  log.add(await sealer()(Uint8Array.of(0)), reference);
  await add("real");
  expect(gist(await scan({ registry: withKey(registry, other.service, other.key) }))).toMatchObject({
    actions: ["real"],
    rejected: ["body-malformed"],
  });
});

test("an entry under a revoked key rules nothing out, and the owner sees what was forged", async () => {
  const { add, scan, key, registry } = scene();
  await add("planted", { ownerKey: stranger.publicKey });
  await add("forged");
  const revoked = withRevocation(registry, kidHex(key.kid), Date.now() - 30_000);
  expect(gist(await scan({ registry: revoked }))).toMatchObject({ actions: [], rejected: ["key-revoked"] });
});

test("of someone else's token only the first receipt is tried", async () => {
  const { add, log, registry, owner } = scene();
  for (let i = 0; i < 5; i++) await add("theirs", { ownerKey: stranger.publicKey });
  const tried: number[] = [];
  const leaves = log.leaves.map((leaf, index) => ({ index, leaf }));
  const inspector = createInspector({ registry, ownerKeys: [owner] });
  expect(
    await new Sieve(log.keys.url, registry).sift(leaves, inspector, ({ index }) => tried.push(index)),
  ).toEqual([]);
  expect(tried).toEqual([1]);
  expect(await inspector.inspect({ log: log.keys.url, batch: packLeaves(leaves.slice(2, 3)) })).toMatchObject(
    [{ failure: { code: "decryption-failed" } }],
  );
});

test("with known tokens it points out the others, and agrees with the lookup on the known", async () => {
  const { add, scan, another, token, key } = scene();
  const unknown = another();
  await add("forged", { key: signingKey(key.kid) });
  await add("known");
  await add("forged again", { key: signingKey(key.kid) });
  await add("unknown", { tokenReference: unknown });
  const tokens = [{ token, agent: "billing" }];
  const [both, lookup] = [await scan({ tokens }), await scan({ tokens, scan: false })];
  expect(both).toMatchObject({
    verdict: "found",
    events: [{ ...lookup.events[0], agent: "billing" }, { flags: ["unknown-token"] }],
    rejected: lookup.rejected,
    rejectedCount: 2,
    findings: [{ code: "token-unknown", message: expect.stringContaining(toHex(unknown).slice(0, 8)) }],
  });
});

test("a kid that becomes known, or a new owner key, brings out what a stored scan passed over", async () => {
  const { add, scan, another, registry, owner } = scene();
  const ownerStore = join(tempDir(), "store");
  const late = { service: "late.example", key: signingKey("late-1") };
  await add("a", late);
  await add("b", { tokenReference: another(), ownerKey: stranger.publicKey });
  const blind = await scan({ ownerStore });
  expect(gist(blind)).toMatchObject({ verdict: "unchecked", findings: ["kid-unknown", "nothing-opened"] });
  expect(blind.findings[0].message).toContain("late-1");

  await add("c");
  expect(await scan({ ownerStore, services: [SHOP] })).toMatchObject({
    verdict: "verified",
    others: [{ service: null, count: 1 }],
  });
  const known = { ownerStore, registry: withKey(registry, late.service, late.key) };
  expect(gist(await scan(known))).toMatchObject({ verdict: "verified", actions: ["a", "c"] });
  for (const [ownerKey, actions] of [
    [
      [owner, stranger],
      ["a", "b", "c"],
    ],
    [[stranger], ["b"]],
    [
      [stranger, owner],
      ["a", "b", "c"],
    ],
  ] as const) {
    expect(gist(await scan({ ...known, ownerKey }))).toMatchObject({ verdict: "verified", actions });
  }
});

test("a scan finds the receipt that a false index hides, on every run", async () => {
  const { add, scan, log, receipt, token } = scene();
  const ownerStore = join(tempDir(), "store");
  log.add(await receipt("hidden"), null);
  log.commit();
  await add("after");
  for (let run = 0; run < 2; run++) {
    expect(gist(await scan({ ownerStore, tokens: [token] }))).toMatchObject({
      verdict: "found",
      actions: ["hidden", "after"],
      findings: ["index-root-wrong"],
      completeness: "unknown",
    });
  }
});
