import { expect, test } from "vitest";
import { httpLog } from "../../src/client/http-log.ts";
import { LogRefusal } from "../../src/client/log-api.ts";
import { toHex } from "../../src/crypto/bytes.ts";
import { kidHex } from "../../src/identity/registry.ts";
import { openOwner } from "../../src/owner/index.ts";
import { envelope, envelopes } from "../log/fixtures.ts";
import { handmadeLog } from "../support/handmade-log.ts";
import { servedLog } from "../support/logs.ts";
import { testNotary } from "../support/notaries.ts";
import { sello } from "../support/processes.ts";
import { withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast, gist } from "../support/trails.ts";
import { privateScene, referenceUnder } from "./private-scene.ts";

const MINUTE = 60_000;
const whole = (...actions: string[]) => ({
  verdict: "verified",
  actions,
  rejected: [],
  findings: [],
  completeness: "proven",
});

test("the log receives the same requests for two tokens with the same prefix, and for one with no receipts", async () => {
  const { run, a, b } = await privateScene();
  const [first, second, unused] = [
    await run([a]),
    await run([b]),
    await run([referenceUnder("01", "unused")]),
  ];
  expect(first.paths).toEqual([
    "checkpoint",
    "private/crowd?prefix=&among=4",
    "private/crowd?prefix=0&among=4",
    "private/crowd?prefix=01&among=4",
    "private/entries?prefix=01",
  ]);
  expect(second.sent).toEqual(first.sent);
  expect(unused.sent).toEqual(first.sent);
  expect((await run([b, a])).sent).toEqual(first.sent);
  expect([first, second, unused].map(({ report }) => gist(report))).toEqual([
    whole("a1", "a2"),
    whole("b1"),
    whole(),
  ]);
  expect(first.report.logs[0].hiddenAmong).toBe(7);

  const plain = await run([a], { hideAmong: undefined });
  expect(plain.paths).toEqual([`entries?sello_token_ref=${toHex(a)}`]);
  expect(first.report.events).toEqual(plain.report.events);
  expect(plain.report.logs[0]).not.toHaveProperty("hiddenAmong");
});

test("a reference in a large half stops where one in the small half beside it must", async () => {
  const { run } = await privateScene();
  const [small, large] = [await run([referenceUnder("10", "x")]), await run([referenceUnder("11", "x")])];
  expect(large.sent).toEqual(small.sent);
  expect(large.paths.at(-1)).toBe("private/entries?prefix=1");
  expect(large.report.logs[0].hiddenAmong).toBe(11);
});

test("a larger minimum widens the prefix, up to the whole log, which may have fewer", async () => {
  const { run, a } = await privateScene();
  for (const [hideAmong, prefix, hiddenAmong] of [
    [5, "0", 11],
    [12, "", 22],
    [1000, "", 22],
  ] as const) {
    const { report, paths } = await run([a], { hideAmong });
    expect([paths.at(-1), report.logs[0].hiddenAmong]).toEqual([
      `private/entries?prefix=${prefix}`,
      hiddenAmong,
    ]);
    expect(gist(report)).toEqual(whole("a1", "a2"));
  }
});

test("many receipts of one token are no crowd, and many tokens in one bucket are", async () => {
  const { run, a, log, crowd } = await privateScene();
  await log.api.append(envelopes(50, { reference: referenceUnder("011", "busy") }));
  expect((await run([a])).paths.at(-1)).toBe("private/entries?prefix=01");
  for (const prefix of ["01100000", "01100001", "0110001", "011001", "01101", "0111"]) await crowd(prefix, 4);
  const { paths, report } = await run([referenceUnder("01100001", "x")]);
  expect(paths.slice(-2)).toEqual([
    "private/crowd?prefix=0110000&among=4",
    "private/entries?prefix=01100001",
  ]);
  expect(report.logs[0].hiddenAmong).toBe(4);
});

test("the order and number of the owner's tokens under each prefix change nothing that is asked", async () => {
  const { run, a, b, log } = await privateScene();
  async function asked(references: Uint8Array[]) {
    const calls: unknown[] = [];
    const api = new Proxy(log.api, {
      get: (honest, name) => (query) => {
        calls.push([name, query]);
        return honest[name](query);
      },
    });
    const { report } = await run(references, { connect: () => api });
    return { calls, among: report.logs[0].hiddenAmong };
  }
  const first = await asked([referenceUnder("11", 1), a, referenceUnder("00", 1)]);
  expect(first.among).toBe(4);
  expect(await asked([referenceUnder("00", 2), b, a, referenceUnder("10", 2)])).toEqual(first);
});

test("an ES256 token's twin is sent as a prefix too", async () => {
  const { run, owner } = await privateScene();
  const part = (json: object) => Buffer.from(JSON.stringify(json)).toString("base64url");
  const claims = { owner_hpke_pk: Buffer.from(owner.publicKey).toString("base64url") };
  const token = `${part({ alg: "ES256" })}.${part(claims)}.${Buffer.alloc(64, 7).toString("base64url")}`;
  expect((await run([], { tokens: [token], hideAmong: undefined })).paths).toHaveLength(2);
  const { report, paths } = await run([], { tokens: [token] });
  expect(gist(report)).toEqual(whole());
  for (const path of paths) expect(path).toMatch(/^(checkpoint|private\/\w+\?prefix=[01]{0,2}(&among=4)?)$/);
});

test("pages and resumed runs ask alike, though one token is flooded with junk", async () => {
  const { run, a, b, log, call } = await privateScene();
  await log.api.append(envelopes(2100, { reference: b, bytes: 600 }));
  const [ofA, ofB] = [{ ownerStore: tempDir() }, { ownerStore: tempDir() }];
  const first = await run([a], ofA);
  expect(first.paths.at(-1)).toMatch(/^private\/entries\?prefix=01&from=\d+&size=\d+$/);
  expect((await run([b], ofB)).sent).toEqual(first.sent);

  await call(a, "a3");
  const [second, flooded] = [await run([a], ofA), await run([b], ofB)];
  expect(second.paths[1]).toBe(`private/entries?prefix=01&from=${first.report.logs[0].size}`);
  expect(second.paths[2]).toMatch(/^tile\//);
  expect(flooded.sent.toSorted()).toEqual(second.sent.toSorted());
  expect(gist(second.report)).toEqual(whole("a1", "a2", "a3"));
  expect(flooded.report).toMatchObject({ events: [{ actionType: "b1" }], rejectedCount: 2100 });
  expect((await run([a], ofA)).paths).toEqual(["checkpoint"]);
});

test("a prefix with more under one reference than may be held is read whole, and saved for nobody", async () => {
  const { run, a, b, log } = await privateScene();
  for (let i = 0; i < 9; i++) await log.api.append(envelopes(240, { reference: b, bytes: 16_000 }));
  const options = { ownerStore: tempDir(), connect: () => ({ ...log.api, lookupPrefix }) };
  const starts: number[] = [];
  function lookupPrefix(query) {
    if (!query.size) starts.push(query.from);
    return log.api.lookupPrefix(query);
  }
  expect(gist((await run([a], options)).report)).toEqual(whole("a1", "a2"));
  expect((await run([a, b], options)).report).toMatchObject({ rejectedCount: 2160, events: { length: 3 } });
  expect(starts).toEqual([0, 0]);
});

test("a token keeps its first prefix and its first count as the log grows, and a new token gets a narrower one", async () => {
  const { run, a, b, crowd } = await privateScene();
  const store = { ownerStore: tempDir() };
  await run([a], store);
  await crowd("011", 4);
  const again = await run([a], store);
  expect(again.paths.filter((path) => path.startsWith("private"))).toEqual([
    expect.stringMatching(/entries\?prefix=01&from/),
  ]);
  expect(again.report.logs[0].hiddenAmong).toBe(7);
  expect((await run([b], store)).paths).toContain("private/entries?prefix=011");

  const { report } = await run([a], { ...store, hideAmong: 8 });
  expect(gist(report)).toMatchObject({
    verdict: "unchecked",
    actions: ["a1", "a2"],
    findings: ["crowd-too-small"],
  });
});

test("tokens that take turns under one prefix of one store each get every receipt once", async () => {
  const { run, a, b, call } = await privateScene();
  const actions = async (...references: Uint8Array[]) => {
    const { report } = await run(references, store);
    expect(report.events.flatMap(({ receipts }) => receipts)).toHaveLength(report.events.length);
    return gist(report);
  };
  const store = { ownerStore: tempDir() };
  expect(await actions(a)).toEqual(whole("a1", "a2"));
  await call(a, "a3");
  expect(await actions(b)).toEqual(whole("b1"));
  expect(await actions(a)).toEqual(whole("a1", "a2", "a3"));
  await call(b, "b2");
  expect(await actions(a)).toEqual(whole("a1", "a2", "a3"));
  expect(await actions(a, b)).toEqual(whole("a1", "b1", "a2", "a3", "b2"));
});

test("plain and private runs share a store, and neither goes on from where the other got to", async () => {
  const { run, a, call, lies } = await privateScene();
  const hidden = { ownerStore: tempDir() };
  const plain = { ...hidden, hideAmong: undefined };
  await run([a], plain);
  expect((await run([a], hidden)).paths.at(-1)).toBe("private/entries?prefix=01");
  await call(a, "a3");
  for (const options of [plain, hidden])
    expect(gist((await run([a], options)).report)).toEqual(whole("a1", "a2", "a3"));

  lies.checkpoint = () => Promise.reject(new LogRefusal({ status: 503, code: "log-busy", message: "busy" }));
  expect(gist((await run([a], hidden)).report)).toMatchObject({
    actions: ["a1", "a2", "a3"],
    completeness: "unknown",
  });
});

test("following asks alike, whoever's receipt arrives", async () => {
  const { a, b, call, policy, owner, registry, requests } = await privateScene();
  const followers = [];
  for (const reference of [a, b]) {
    const opened = await openOwner({ ownerKey: [owner], registry, policy, ownerStore: false, pollMs: 1 });
    followers.push(opened.follow({ references: [toHex(reference)], hideAmong: 4 })[Symbol.asyncIterator]());
  }
  async function poll(follower) {
    requests.length = 0;
    const { news } = (await follower.next()).value;
    return { sent: requests.map(({ whole }) => whole).sort(), news: news.events.map((e) => e.actionType) };
  }
  expect((await poll(followers[0])).sent).toEqual((await poll(followers[1])).sent);
  await call(b, "b2");
  const [ofA, ofB] = [await poll(followers[0]), await poll(followers[1])];
  expect([ofA.news, ofB.news]).toEqual([[], ["b2"]]);
  expect(ofA.sent).toEqual(ofB.sent);
  expect(ofA.sent.join()).toContain("private/entries?prefix=01&from=");
});

test("receipts under a revoked key are checked by the same requests, whoever has them", async () => {
  let time = Date.now() - 60 * MINUTE;
  const { run, a, b, crowd, call, registry, key, lies } = await privateScene({ now: () => time });
  const nobody = referenceUnder("01", "unused");
  const stores = [tempDir(), tempDir(), tempDir()];
  const runAll = async (options) => {
    const runs = [];
    for (const [i, reference] of [a, b, nobody].entries())
      runs.push(await run([reference], { ownerStore: stores[i], ...options }));
    for (const { sent } of runs) expect(sent.toSorted()).toEqual(runs[0].sent.toSorted());
    return runs;
  };
  const revoked = { registry: withRevocation(registry, kidHex(key.kid), time + MINUTE) };
  for (let i = 0; i < 3; i++) {
    time += 4 * MINUTE;
    await crowd("1", 1, `late ${i}`);
  }
  await call(b, "b2");
  // The revocation comes after the receipts are in the stores.
  await runAll({});

  lies.checkpointCovering = async () => undefined;
  const refused = await runAll(revoked);
  expect(refused.map(({ report }) => gist(report).findings)).toEqual([
    ["revocation-unchecked"],
    ["revocation-unchecked"],
    [],
  ]);
  lies.checkpointCovering = undefined;
  const [ofA, ofB] = await runAll(revoked);
  expect(ofA.paths.join()).toContain("checkpoints?covering=");
  expect(gist(ofA.report)).toEqual(whole("a1", "a2"));
  expect(gist(ofB.report)).toMatchObject({ actions: ["b1"], rejected: ["key-revoked"] });
});

test("a scan checks a revocation without naming the owner's entries, and catches a backdated receipt or checkpoint", async () => {
  const [who, stranger, log] = [cast(), cast(), handmadeLog()];
  const revokedAt = Math.floor(Date.now() / 1000) * 1000 - 60 * MINUTE;
  log.commit(revokedAt - 10 * MINUTE);
  for (const [i, witnessed] of [-MINUTE, 0, 5 * MINUTE - 1000, 5 * MINUTE, 9 * MINUTE].entries()) {
    log.add(await who.receipt(`r${i}`, { timestamp: 1e12 + i }), who.reference, revokedAt - 2 * MINUTE);
    log.addIndex(revokedAt - 2 * MINUTE);
    log.publish({ at: revokedAt + witnessed });
  }
  log.commit();
  const registry = withRevocation(who.registry, kidHex(who.key.kid), revokedAt);
  async function scan({ report }: typeof who, covering = log.api.checkpointCovering) {
    const asked: number[] = [];
    const checkpointCovering = (index: number) => covering(asked[asked.push(index) - 1]);
    const policy = await log.serve((api) => ({ ...api, checkpointCovering }));
    return { asked, ...gist(await report(policy, { tokens: [], scan: true, registry })) };
  }
  const own = await scan(who);
  expect(own).toMatchObject({
    actions: ["r0", "r1", "r2"],
    rejected: ["revocation-backdated", "revocation-backdated"],
  });
  expect((await scan(stranger)).asked).toEqual(own.asked);

  const other = handmadeLog(log.keys);
  for (let i = 0; i < 11; i++) other.addIndex();
  const early = other.commit(revokedAt);
  const forked = await scan(who, async () => early);
  expect(forked.actions).toEqual([]);
  expect(forked.findings).toContain("log-forked");
});

test("a scan that is given tokens sends none of their references if it is private", async () => {
  const { run, a } = await privateScene();
  const { report, paths } = await run([a], { scan: true });
  expect(gist(report).actions).toEqual(["a1", "b1", "a2"]);
  expect(report.logs[0].hiddenAmong).toBe(7);
  expect(paths.filter((path) => !/^(checkpoint$|private\/|tile\/)/.test(path))).toEqual([]);
});

test("a log without private lookups cannot be checked, and is sent no reference", async () => {
  const [who, lookups] = [cast(), []];
  const lookup = (query) => Promise.reject(lookups.push(query));
  const older = (api) => ({ ...api, lookup, crowd: undefined, lookupPrefix: undefined });
  const log = await servedLog({ wrap: older });
  for (const connect of [httpLog, () => older(log.api)]) {
    const report = await who.report(log.policy, { hideAmong: 4, connect });
    expect(gist(report)).toMatchObject({
      verdict: "unchecked",
      findings: ["private-unsupported"],
      completeness: "unknown",
    });
  }
  expect(lookups).toEqual([]);
});

test.each([0, 1, 2.5, 1001, Number.NaN])("hideAmong %s is refused", async (hideAmong) => {
  const policy = await handmadeLog().serve();
  await expect(cast().report(policy, { hideAmong })).rejects.toMatchObject({ code: "usage" });
});

test("reconstruct takes --private with or without a number, and evidence refuses it", async () => {
  const asked = [];
  const crowd = (api) => (query) => api.crowd(asked[asked.push(query) - 1]);
  const log = await servedLog({ wrap: (api) => ({ ...api, crowd: crowd(api), lookup: undefined }) });
  const { dir, notary, issue } = await testNotary({ log });
  const token = issue();
  await notary.wrap("first", () => "done")("input", { token });
  await log.api.append([envelope(), envelope()]);
  const run = (...args: string[]) => sello([...args, "--dir", dir, "--token-file", "-"], { input: token });
  const [byDefault, badly, evidence] = await Promise.all([
    run("reconstruct", "--private", "--json"),
    run("reconstruct", "--private", "1"),
    run("evidence", "--private", "8", "--all"),
  ]);
  expect(JSON.parse(byDefault.stdout)).toMatchObject({
    verdict: "verified",
    events: [{ actionType: "first" }],
    logs: [{ hiddenAmong: 3 }],
  });
  expect(asked).toEqual([{ prefix: "", among: 64 }]);
  expect(badly).toMatchObject({ code: 2, stderr: expect.stringContaining("from 2 to 1000") });
  expect(evidence).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cannot be made with --private"),
  });
});
