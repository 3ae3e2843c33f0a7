import { expect, test } from "vitest";
import { timelineLines } from "../../cli/timeline.ts";
import { toText, utf8 } from "../../src/crypto/bytes.ts";
import { encapsulate, sealWithSecret, x25519KeyPair } from "../../src/crypto/hpke.ts";
import { issueToken } from "../../src/identity/token.ts";
import { makeEvidence, reconstruct, verifyEvidence } from "../../src/owner/index.ts";
import { createInspector } from "../../src/owner/inspector.ts";
import { Sieve } from "../../src/owner/sieve.ts";
import { parseEnvelope, signEnvelope } from "../../src/receipt/envelope.ts";
import { encodeHeader } from "../../src/receipt/header.ts";
import { hpkeInfo, unseal } from "../../src/receipt/seal.ts";
import { encodeLeaf } from "../../src/tlog/leaf.ts";
import { testNotary } from "../support/notaries.ts";
import { cast, gist, SHOP } from "../support/trails.ts";

const LOG = "https://log.test/api";
const [regulator, insurer] = [x25519KeyPair(), x25519KeyPair()];
const spelt = ({ publicKey }) => toText(publicKey, "base64url");

async function threeTokens() {
  const made = await testNotary();
  const { notary, issue, log, registry } = made;
  const act = (actionType: string, recipients) =>
    notary.wrap(actionType, () => "done")({}, { token: issue({ recipients }) });
  await act("both", [insurer.publicKey, regulator.publicKey]);
  await act("insured", [insurer.publicKey]);
  await act("private", []);
  await notary.flush(30_000);
  const as = (key) =>
    ({ ownerKey: [key], registry, policy: log.policy, connect: log.connect, ownerStore: false }) as const;
  return { ...made, as };
}

test("a recipient's scan opens its receipts and no others, with no token", async () => {
  const { as } = await threeTokens();
  const clean = { verdict: "verified", rejected: [], findings: [], completeness: "proven" };
  const scan = async (key) => gist(await reconstruct({ ...as(key), scan: true }));
  expect(await scan(regulator)).toEqual({ ...clean, actions: ["both"] });
  expect(await scan(insurer)).toEqual({ ...clean, actions: ["both", "insured"] });
  expect(await scan(x25519KeyPair())).toMatchObject({ actions: [], findings: ["nothing-opened"] });
});

test("the owner reads the same receipts, and sees who else was named", async () => {
  const { as, report } = await threeTokens();
  const owners = await report();
  const { events } = owners;
  expect([...timelineLines(owners)]).toContain(`  the key ${spelt(insurer)}: 2 calls`);
  expect(events.map(({ recipients }) => recipients)).toEqual([
    [spelt(insurer), spelt(regulator)],
    [spelt(insurer)],
    undefined,
  ]);
  const theirs = await reconstruct({ ...as(regulator), scan: true });
  expect(theirs.events[0].receipts).toEqual(events[0].receipts);
});

test("a recipient that holds the token can look it up", async () => {
  const { notary, issue, log, registry } = await testNotary();
  const token = issue({ recipients: [regulator.publicKey] });
  await notary.wrap("a", () => "done")({}, { token });
  await notary.flush(30_000);
  const { policy, connect } = log;
  const report = await reconstruct({
    ownerKey: [regulator],
    registry,
    policy,
    connect,
    ownerStore: false,
    tokens: [token],
  });
  expect(gist(report)).toMatchObject({ verdict: "verified", actions: ["a"] });
});

test("a recipient makes evidence of its receipts, and of no others", async () => {
  const { as, report, registry, log } = await threeTokens();
  const [both, insured] = (await report()).events;
  const file = await makeEvidence(as(regulator), both.receipts);
  expect(await verifyEvidence(file, { registry, policy: log.policy })).toMatchObject({
    verdict: "verified",
    receipts: [{ receipt: { actionType: "both" } }],
  });
  await expect(makeEvidence(as(regulator), insured.receipts)).rejects.toMatchObject({
    code: "decryption-failed",
  });
});

test("a wrapped secret moved to another receipt fails, even when the service signs it", async () => {
  const { receipt, body, owner, key, reference } = cast();
  const signer = { service: SHOP, publicKey: key.publicKey };
  const honest = parseEnvelope(await receipt("a", { route: { recipients: [regulator.publicKey] } }));
  const aad = encodeHeader(
    { kid: utf8(key.kid), tokenReference: reference, logUrl: LOG },
    honest.header.wrappedSecrets,
  );
  const context = { info: hpkeInfo(SHOP, reference), aad };
  const payload = await sealWithSecret(await encapsulate(owner.publicKey), body("b"), context);
  const moved = parseEnvelope(signEnvelope(aad, payload, key));

  expect(await unseal(honest, signer, [regulator])).toMatchObject({ actionType: "a" });
  expect(await unseal(moved, signer, [owner])).toMatchObject({ actionType: "b" });
  await expect(unseal(moved, signer, [regulator])).rejects.toMatchObject({ code: "decryption-failed" });
});

test("the envelope shows no recipient's key", async () => {
  const envelope = Buffer.from(await cast().receipt("a", { route: { recipients: [regulator.publicKey] } }));
  expect([envelope.includes(Buffer.from(regulator.publicKey)), envelope.includes(spelt(regulator))]).toEqual([
    false,
    false,
  ]);
});

test("a scan tries another's token once, and finds receipts that gained a recipient later", async () => {
  const { receipt, registry } = cast();
  const named = (key) => receipt("a", { route: { recipients: [key.publicKey] } });
  async function sift(envelopes) {
    let tried = 0;
    const leaves = (await Promise.all(envelopes)).map((each, index) => ({
      index,
      leaf: encodeLeaf({ type: "receipt", time: 1, envelope: each }),
    }));
    const inspector = createInspector({ registry, ownerKeys: [regulator] });
    const own = await new Sieve(LOG, registry).sift(leaves, inspector, () => tried++);
    return { tried, own: own.map(({ index }) => index) };
  }
  expect(await sift([named(insurer), named(insurer), named(insurer)])).toEqual({ tried: 1, own: [] });
  expect(await sift([receipt("a"), receipt("a"), named(regulator)])).toEqual({ tried: 2, own: [2] });
});

test.each([
  ["one that is not a list", spelt(regulator)],
  ["a key of low order", [toText(new Uint8Array(32), "base64url")]],
  ["a short key", ["AAAA"]],
  ["nine keys", Array.from({ length: 9 }, () => spelt(x25519KeyPair()))],
])("a claim with %s refuses the call before it runs", async (_, sello_recipients) => {
  const { notary, issue } = await testNotary();
  const token = issue({ claims: { sello_recipients } });
  await expect(notary.begin({ token, actionType: "a" })).rejects.toMatchObject({
    code: "token-recipients-invalid",
  });
});

test("an issuer can name eight recipients, and not nine", () => {
  const { key, owner } = cast();
  const issue = (length: number) =>
    issueToken({
      issuerKey: key,
      ownerKey: owner.publicKey,
      recipients: Array.from({ length }, () => x25519KeyPair().publicKey),
    });
  expect(() => issue(8)).not.toThrow();
  expect(() => issue(9)).toThrow("at most 8");
});
