import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { LookupPage } from "../../src/client/log-api.ts";
import { u64 } from "../../src/crypto/bytes.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { verifyFork } from "../../src/tlog/fork.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { EMPTY_CHAIN } from "../../src/tlog/reference-index.ts";
import { handmadeLog, logKeys } from "../support/handmade-log.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast, gist, lying } from "../support/trails.ts";

const MINUTE = 60_000;
const ALL = ["a", "b", "c"];

/** Three receipts, at leaves 1, 3 and 5, a batch each. */
async function scene(keys = logKeys(), who = cast(), actions = ALL) {
  const log = handmadeLog(keys);
  log.commit();
  for (const [i, action] of actions.entries()) {
    log.add(await who.receipt(action, { timestamp: 1e12 + i }), who.reference);
    log.commit();
  }
  return { log, ...who, who };
}

function without(page: LookupPage, ...dropped: number[]): LookupPage {
  const stays = ({ index }: { index: number }) => !dropped.includes(index);
  return { ...page, records: page.records.filter(stays), entries: page.entries.filter(stays) };
}

const caught = (code: string, actions: string[], verdict = "found") => ({
  verdict,
  actions,
  rejected: [],
  findings: [code],
  completeness: "unknown",
});

describe("an honest log", () => {
  test.each([1000, 2, 1])("is proven complete in pages of %i", async (pageSize) => {
    const { log, report } = await scene();
    log.settings.pageSize = pageSize;
    expect(gist(await report(await log.serve()))).toEqual({
      verdict: "verified",
      actions: ALL,
      rejected: [],
      findings: [],
      completeness: "proven",
    });
  });

  test("proves that a token has no receipts", async () => {
    const { log, report, issue } = await scene();
    expect(gist(await report(await log.serve(), { tokens: [issue()] }))).toMatchObject({
      verdict: "verified",
      actions: [],
      completeness: "proven",
    });
  });

  test.each([
    ["has no auditors", "group most 2 w1 w2 w3\nquorum most"],
    ["lets two quorums miss each other", "group auditors any w1 w2 w3\nquorum auditors"],
    ["has auditors that did not cosign", "group plain all w1 w2\ngroup auditors any w3\nquorum plain"],
  ])("is only attested if the policy %s", async (_, quorum) => {
    const { log, report } = await scene();
    expect(gist(await report(await log.serve(undefined, quorum)))).toMatchObject({
      verdict: "verified",
      completeness: "attested",
    });
  });
});

describe("a log that leaves receipts out", () => {
  test.each([
    ["the first", 1, ["b", "c"]],
    ["a middle", 3, ["a", "c"]],
    ["the last", 5, ["a", "b"]],
  ])("is caught dropping %s one, and the others are shown", async (_, index, rest) => {
    const { log, report } = await scene();
    const policy = await log.serve(lying((page) => without(page, index)));
    expect(gist(await report(policy))).toEqual(caught("receipt-withheld", rest));
  });

  test("is caught filing one under another reference of the same bucket", async () => {
    const { log, report, reference } = await scene();
    const neighbour = reference.map((byte, i) => (i === 31 ? byte ^ 1 : byte));
    const policy = await log.serve(
      lying((page) => ({
        ...without(page, 3),
        records: page.records.map((r) => (r.index === 3 ? { ...r, reference: neighbour } : r)),
      })),
    );
    expect(gist(await report(policy))).toEqual(caught("receipt-withheld", ["a", "c"]));
  });

  test('is caught saying "none"', async () => {
    const { log, report } = await scene();
    expect(gist(await report(await log.serve(lying((page) => without(page, 1, 3, 5)))))).toEqual(
      caught("false-none", []),
    );
  });

  test('is caught backing "none" with an empty bucket', async () => {
    const { log, report } = await scene();
    const empty = (page: LookupPage) => ({
      ...without(page, 1, 3, 5),
      head: page.head && { ...page.head, bucket: { ...page.head.bucket, chain: EMPTY_CHAIN } },
    });
    expect(gist(await report(await log.serve(lying(empty))))).toEqual(caught("index-proof-invalid", []));
  });

  test("is caught cutting a page short", async () => {
    const { log, report } = await scene();
    const policy = await log.serve(lying((page) => ({ ...page, entries: page.entries.slice(0, -1) })));
    expect(gist(await report(policy))).toEqual(caught("page-cut", ["a", "b"]));
  });

  test("is caught hiding that there is another page", async () => {
    const { log, report } = await scene();
    log.settings.pageSize = 2;
    const policy = await log.serve(lying((page) => ({ ...page, next: undefined })));
    expect(gist(await report(policy))).toEqual(caught("receipt-withheld", ["a", "b"]));
  });

  test("cannot keep the owner turning pages", async () => {
    const { log, report } = await scene();
    log.settings.pageSize = 1;
    const again = await log.serve((api) => ({
      ...api,
      lookup: ({ reference, size }) => api.lookup({ reference, size }),
    }));
    expect(gist(await report(again))).toEqual(caught("page-disordered", ["a"]));
    const empty = await log.serve(
      lying((page, { size }) => (size ? { ...without(page, 3), next: 3 } : page)),
    );
    expect(gist(await report(empty))).toEqual(caught("page-cut", ["a"]));
  });

  test("cannot have a receipt counted twice", async () => {
    const { log, report } = await scene();
    const policy = await log.serve(
      lying((page) => ({ ...page, entries: [...page.entries, page.entries[2]] })),
    );
    expect(gist(await report(policy))).toEqual(caught("page-disordered", []));
  });

  test("is caught answering from an older index leaf", async () => {
    const { log, report } = await scene();
    const policy = await log.serve((api) => ({ ...api, lookup: (query) => log.page(query, 4) }));
    expect(gist(await report(policy))).toEqual(caught("index-not-last", ["a", "b"]));
  });

  test("is caught ending a checkpoint with a receipt", async () => {
    const { log, report, receipt } = await scene();
    log.add(await receipt("hidden"), null);
    log.publish();
    expect(gist(await report(await log.serve()))).toEqual(caught("index-missing", ALL));
  });

  test("with a false index root is no more than attested, and an audit names the leaf", async () => {
    const { log, report, receipt } = await scene();
    log.add(await receipt("hidden"), null);
    log.commit();
    const policy = await log.serve(undefined, "group plain 2 w1 w2 w3\nquorum plain");
    expect(gist(await report(policy))).toMatchObject({ actions: ALL, completeness: "attested" });

    const dir = tempDir();
    writeFileSync(join(dir, "log.policy"), policy.text);
    const audit = await sello(["log", "audit", "--dir", dir, "--json"]);
    expect(audit.code).toBe(3);
    expect(audit.stdout).toMatch(/index-root/);
    expect(audit.stdout).toMatch(/\b8\b/);
  });
});

describe("a log that lies about time", () => {
  test("is caught changing a leaf's time, and only that entry is lost", async () => {
    const { log, report } = await scene();
    const backdate = ({ index, leaf }: LookupPage["entries"][number]) => ({
      index,
      leaf: index === 3 ? Uint8Array.of(0, ...u64(1e12), ...leaf.subarray(9)) : leaf,
    });
    const policy = await log.serve(lying((page) => ({ ...page, entries: page.entries.map(backdate) })));
    expect(gist(await report(policy))).toEqual({
      ...caught("", ["a", "c"]),
      rejected: ["inclusion-invalid"],
      findings: [],
    });
  });

  test("is caught when its times run backward", async () => {
    const { log, report, receipt, reference } = await scene();
    log.add(await receipt("d"), reference, Date.now() - MINUTE);
    log.commit();
    expect(gist(await report(await log.serve()))).toEqual(caught("time-decreased", [...ALL, "d"]));
  });

  test("cannot date a receipt to 1970", async () => {
    const { log, report, receipt, reference } = await scene();
    log.add(await receipt("d"), reference, 0);
    log.commit();
    expect(gist(await report(await log.serve()))).toMatchObject({
      verdict: "found",
      actions: ALL,
      rejected: ["time-invalid"],
    });
  });

  test("is stale after ten minutes, unless it is retired at that checkpoint", async () => {
    const { log, report } = await scene();
    const policy = await log.serve();
    const later = (minutes: number) => () => Date.now() + minutes * MINUTE;
    expect((await report(policy, { now: later(9) })).verdict).toBe("verified");
    expect(gist(await report(policy, { now: later(11) }))).toEqual(
      caught("checkpoint-stale", ALL, "unchecked"),
    );

    const final = [join(tempDir(), "final")];
    writeFileSync(final[0], await log.api.checkpoint());
    expect(gist(await report(policy, { now: later(1e6), final }))).toMatchObject({
      verdict: "verified",
      completeness: "proven",
    });
    log.commit();
    expect(gist(await report(policy, { now: later(1e6), final })).findings).toEqual(["checkpoint-stale"]);
  });

  test("is as fresh as the oldest cosignature that the quorum needs", async () => {
    const { log, report } = await scene();
    const old = log.publish({ at: Date.now() - 11 * MINUTE, by: [0] });
    const fresh = log
      .publish({ by: [1] })
      .split("\n")
      .at(-2);
    const policy = await log.serve(
      lying((page) => ({ ...page, head: page.head && { ...page.head, checkpoint: `${old}${fresh}\n` } })),
    );
    expect(gist(await report(policy)).findings).toEqual(["checkpoint-stale"]);
  });

  test("cannot stay fresh with cosignatures from the future", async () => {
    const { log, report } = await scene();
    log.publish({ at: Date.now() + 60 * MINUTE });
    expect(gist(await report(await log.serve()))).toEqual(caught("checkpoint-from-future", ALL, "unchecked"));
  });
});

describe("a log without its witnesses", () => {
  test.each([
    ["too few", [0], "quorum-missing"],
    ["one counted twice", [0, 0], "witness-repeated"],
  ])("shows nothing under %s", async (_, by, code) => {
    const { log, report } = await scene();
    log.publish({ by });
    expect(gist(await report(await log.serve()))).toEqual(caught(code, [], "unchecked"));
  });

  test("cannot pass another trusted log's answer off as its own", async () => {
    const { log, report } = await scene();
    const other = handmadeLog({ ...logKeys("https://other.test/api"), witnesses: log.keys.witnesses });
    other.commit();
    const { text } = await log.serve(() => other.api);
    const policy = parsePolicy(`${text}\n${other.logLine((await other.serve()).endpoint)}`);
    expect(gist(await report(policy))).toEqual({
      ...caught("checkpoint-wrong-log", [], "unchecked"),
      completeness: "unknown,proven",
    });
  });

  test("cannot sign under its name with another key", async () => {
    const { log, report } = await scene();
    const impostor = handmadeLog({ ...log.keys, log: signingKey(log.keys.log.kid) });
    impostor.commit();
    expect(gist(await report(await log.serve(() => impostor.api)))).toEqual(
      caught("checkpoint-unsigned", [], "unchecked"),
    );
  });

  test("cannot prove entries with made-up hashes", async () => {
    const { log, report } = await scene();
    const policy = await log.serve(
      lying((page) => ({ ...page, proof: { ...page.proof, hashes: page.proof.hashes.toReversed() } })),
    );
    expect(gist(await report(policy))).toMatchObject({
      verdict: "found",
      actions: [],
      findings: ["proof-invalid"],
    });
  });
});

describe("a log that goes back on its word", () => {
  test("passes while it only grows", async () => {
    const { log, report, receipt, reference } = await scene();
    const [policy, ownerStore] = [await log.serve(), join(tempDir(), "store")];
    await report(policy, { ownerStore });
    log.add(await receipt("d"), reference);
    log.commit();
    expect(gist(await report(policy, { ownerStore }))).toMatchObject({
      verdict: "verified",
      actions: [...ALL, "d"],
    });

    const noTiles = await log.serve((api) => ({ ...api, tile: async () => undefined }));
    log.commit();
    expect(gist(await report(noTiles, { ownerStore }))).toEqual(
      caught("consistency-unproven", [...ALL, "d"], "unchecked"),
    );
  });

  test("is caught rolling back, and what the owner saw is not forgotten", async () => {
    const { log, report } = await scene();
    const ownerStore = join(tempDir(), "store");
    await report(await log.serve(), { ownerStore });
    log.leaves.length = 5;
    log.publish();
    for (let run = 0; run < 2; run++) {
      expect(gist(await report(await log.serve(), { ownerStore }))).toEqual(
        caught("log-rolled-back", ALL, "unchecked"),
      );
    }
  });

  test.each([
    ["the same size", ["a", "x", "c"]],
    ["a greater size", ["a", "x", "c", "d"]],
  ])("is caught forking at %s, with evidence that anyone can check", async (_, actions) => {
    const { log, report, who } = await scene();
    const dir = tempDir();
    const ownerStore = join(dir, "store");
    await report(await log.serve(), { ownerStore });
    const policy = await (await scene(log.keys, who, actions)).log.serve();
    const forked = await report(policy, { ownerStore });
    // What was verified before stands, and the other history shows in a store of its own.
    expect(gist(forked)).toEqual(caught("log-forked", [...ALL, ...actions.slice(3)]));
    expect(gist(await report(policy, { ownerStore })).findings).toEqual(["log-forked"]);
    expect(gist(await report(policy)).actions).toEqual(actions);

    const evidence = forked.findings[0].evidence as string;
    writeFileSync(join(dir, "log.policy"), policy.text);
    expect(await sello(["verify", evidence, "--dir", dir])).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("two histories"),
    });
    const fork = JSON.parse(readFileSync(evidence, "utf8"));
    expect(() => verifyFork({ ...fork, smaller: fork.larger }, policy.logs[0].key)).toThrow(/does not show/);
    expect(() => verifyFork({ ...fork, prefixRoot: btoa("x".repeat(32)) }, policy.logs[0].key)).toThrow(
      /does not show/,
    );
  });

  test("is not accused of a fork because its tiles are damaged", async () => {
    const { log, report } = await scene();
    const ownerStore = join(tempDir(), "store");
    await report(await log.serve(), { ownerStore });
    log.commit();
    const damaged = await log.serve((api) => ({
      ...api,
      tile: async (tile) => (await api.tile(tile))?.toReversed(),
    }));
    expect(gist(await report(damaged, { ownerStore }))).toEqual(
      caught("consistency-unproven", ALL, "unchecked"),
    );
  });
});
