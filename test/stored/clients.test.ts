import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { openAudit } from "../../src/client/audit.ts";
import { openAuditStore } from "../../src/client/audit-store.ts";
import { loadRegistry } from "../../src/identity/registry-source.ts";
import { openNotary, readTokenList, reconstruct, SelloError, verifyEvidence } from "../../src/index.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { inspectOutbox, retryRefused } from "../../src/service/outbox/folder.ts";
import { archivesOf } from "../fixtures/archive.ts";
import { foldersIn, LOG_URL } from "../fixtures/network.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import {
  AGAIN,
  BILLING,
  callAgain,
  expectVerified,
  network,
  released,
  SIZE,
  sha256,
  UNLISTED,
} from "./released.ts";

describe.each(archivesOf("core"))("%s", (archive) => {
  test("an outbox gives up its pending, interrupted and refused receipts, and none that was done", async () => {
    const { dir, at, token } = released(archive);
    expect(await inspectOutbox(at("outbox"))).toMatchObject({
      logs: [{ url: LOG_URL, depth: 2, oldestAgeMs: Date.now() - Date.parse("2027-01-01T12:22:00Z") }],
      refused: [{ url: LOG_URL, code: "key-revoked", count: 1 }],
      damaged: [],
    });
    // Under the earlier registry the refused receipt is good.
    const { log } = await network(dir, { registry: "earlier-registry.json" });
    const options = { dir, registry: [at("earlier-registry.json")], connect: () => log };
    await (await openNotary(options)).close(50_000);
    expect(await retryRefused(at("outbox"))).toBe(1);
    await (await openNotary(options)).close(50_000);

    expect(await inspectOutbox(at("outbox"))).toEqual({ notaries: 0, logs: [], refused: [], damaged: [] });
    const report = await reconstruct({ ...options, ownerStore: false, tokens: [token] });
    const late = (order: number, action: string, rest: object) => ({
      actionType: `payments.${action}`,
      inputHash: sha256(`{"order":${order}}`),
      count: 1,
      ...rest,
    });
    expectVerified(report, [
      ...BILLING,
      late(5, "refused", { status: "success" }),
      late(6, "pending", { status: "success" }),
      late(7, "interrupted", { status: "error", outcome: "interrupted" }),
    ]);
  });

  test("an owner's store answers a lookup from its shelf, and asks only for what is new", async () => {
    const { dir, at } = released(archive);
    const { log } = await network(dir);
    const [lookup, checkpointCovering] = [vi.fn(log.lookup), vi.fn(log.checkpointCovering)];
    const query = await readTokenList([at("references")]);
    const run = () => reconstruct({ dir, connect: () => ({ ...log, lookup, checkpointCovering }), ...query });
    const billing = BILLING.map((event) => ({ ...event, agent: "billing" }));
    expectVerified(await run(), billing);
    expect(lookup).not.toHaveBeenCalled();

    await callAgain(dir, log);
    expectVerified(await run(), billing);
    expect(lookup.mock.calls.map(([{ from }]) => from)).toEqual([SIZE]);
    // The checkpoint that vouches for the revoked key's receipt was kept too.
    expect(checkpointCovering).not.toHaveBeenCalled();
  });

  test("an owner's scan shelf gives its receipts while the log serves no leaves", async () => {
    const { dir } = released(archive);
    const { log } = await network(dir);
    const tile = () => Promise.reject(new SelloError("unreachable", "the tiles are gone"));
    const { events } = await reconstruct({ dir, connect: () => ({ ...log, tile }), scan: true });
    expect(events).toMatchObject([...BILLING, UNLISTED]);
  });

  test("an owner's scan loses nothing that it had found, and from then on reads only what is new", async () => {
    const { dir } = released(archive);
    const { log } = await network(dir);
    const tile = vi.fn(log.tile);
    const scan = () => reconstruct({ dir, connect: () => ({ ...log, tile }), scan: true });
    // This one may read the log again, if today's software opens receipts that the release passed over.
    expectVerified(await scan(), [...BILLING, UNLISTED]);

    await callAgain(dir, log);
    tile.mockClear();
    expectVerified(await scan(), [...BILLING, UNLISTED, AGAIN]);
    expect(tile).not.toHaveBeenCalledWith(expect.objectContaining({ level: "entries", index: 0 }));
  });

  test("an owner's store remembers a revocation that an earlier registry lacks", async () => {
    const { dir, at, token } = released(archive);
    const { log } = await network(dir, { registry: "earlier-registry.json" });
    const options = { dir, registry: [at("earlier-registry.json")], connect: () => log };
    await retryRefused(at("outbox"));
    await (await openNotary(options)).close(50_000);
    const { verdict, rejected } = await reconstruct({ ...options, tokens: [token] });
    expect({ verdict, rejected }).toMatchObject({
      verdict: "found",
      rejected: [{ code: "key-revoked", message: expect.stringContaining("2027-01-01T12:10:00Z") }],
    });
  });

  test("an owner's store remembers the checkpoint, and so catches a log that began again", async () => {
    const { dir, token } = released(archive);
    const { log } = await network(dir, { stores: foldersIn(tempDir()), bits: 8 });
    const { verdict, findings } = await reconstruct({ dir, connect: () => log, tokens: [token] });
    expect(verdict).not.toBe("verified");
    expect(findings.map(({ message }) => message).join()).toContain(`${SIZE}`);
  });

  test("an audit goes on from where its store says", async () => {
    const { dir, at } = released(archive);
    const { log } = await network(dir);
    await callAgain(dir, log);
    const [trusted] = (await readPolicy(at("log.policy"))).logs;
    const store = await openAuditStore(at("audit-store"), trusted.key, LOG_URL);
    const audit = await openAudit({ source: log, log: trusted, store });
    const report = await audit.pass().finally(audit.close);
    expect(report).toMatchObject({ from: SIZE, audited: 262, receipts: 255, findings: [] });
  });

  test("evidence verifies, even that of a key which has since been revoked", async () => {
    const { dir, at } = released(archive);
    const verifier = { registry: await loadRegistry({ dir }), policy: await readPolicy(at("log.policy")) };
    expect(await verifyEvidence(readFileSync(at("evidence.json")), verifier)).toMatchObject({
      verdict: "verified",
      receipts: BILLING.slice(0, 2).map(({ receipts: [{ index, fields }], timestamp, ...said }) => ({
        index,
        receipt: { ...said, fields, timestamp: Date.parse(timestamp) },
      })),
    });
  });

  test("a fork file still proves the fork", async () => {
    const { dir, at } = released(archive);
    expect(await sello(["verify", at("fork.json"), "--dir", dir])).toMatchObject({
      code: 3,
      stdout: `${LOG_URL} signed two histories: its checkpoints 260 and 262 conflict.\n`,
    });
  });
});
