import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openCanary } from "../../src/canary/index.ts";
import { openChain, verifyChain } from "../../src/conarium/index.ts";
import { openNotary, readTokenList, reconstruct } from "../../src/index.ts";
import { read } from "../canary/probing.ts";
import { archivesOf, unpack } from "../fixtures/archive.ts";
import { tempDir } from "../support/temp-dir.ts";
import { BILLING, callAgain, expectVerified, network, released, SIZE } from "./released.ts";

describe.each(archivesOf("extensions"))("%s", (archive) => {
  /** Sessions and tokens expire, so these are opened two minutes after they were made. */
  function withExtensions() {
    const core = released("core-1", "2027-01-01T12:32:00Z");
    const own = tempDir();
    unpack(archive, own);
    return { ...core, own: (name: string) => join(own, name) };
  }

  test("a canary knows which of its sessions were read, and still serves their pages", async () => {
    const { dir, own } = withExtensions();
    const { log } = await network(dir);
    const notary = await openNotary({ dir, outbox: tempDir(), connect: () => log });
    onTestFinished(() => notary.close());
    const canary = await openCanary({ notary, store: own("canary-store") });
    onTestFinished(() => canary.close());
    const { token, sentinel, unreadPath } = JSON.parse(readFileSync(own("agent.json"), "utf8"));
    expect(await canary.verify({ sessionId: "read", sentinel, token })).toMatchObject({
      verdict: "READ_VERIFIED",
      bucket: Date.parse("2027-01-01T12:30:00Z") / 300_000,
    });
    const shown = await read(canary.url + unreadPath);
    const { verdict } = await canary.verify({ sessionId: "unread", sentinel: shown, token });
    expect(verdict).toBe("READ_VERIFIED");
  });

  test("an anchor takes up the heartbeats of the token that it had kept", async () => {
    const { dir, own } = withExtensions();
    const { log } = await network(dir);
    const notary = await openNotary({ dir, outbox: own("outbox"), connect: () => log });
    expect(notary.status().anchored).toBe(1);
    await vi.waitFor(async () => expect((await log.status()).size).toBe(262), 50_000);
    await notary.close(50_000);
    const query = await readTokenList([own("references")]);
    const { heartbeats } = await reconstruct({ dir, ownerStore: false, connect: () => log, ...query });
    expect(heartbeats).toMatchObject([
      { agent: "anchored", named: true, interval: 60, until: "2027-01-01T13:30:00Z", count: 1 },
    ]);
  });

  test("an owner's private lookup goes on from its shelves", async () => {
    const { dir, own, token } = withExtensions();
    const { log } = await network(dir);
    const asked = {
      lookup: vi.fn(log.lookup),
      crowd: vi.fn(log.crowd),
      lookupPrefix: vi.fn(log.lookupPrefix),
    };
    const options = { dir, ownerStore: own("owner-store"), connect: () => ({ ...log, ...asked }) };
    const run = () => reconstruct({ ...options, tokens: [token], hideAmong: 2 });
    expectVerified(await run(), BILLING);
    expect(asked.lookupPrefix).not.toHaveBeenCalled();

    await callAgain(dir, log);
    expectVerified(await run(), BILLING);
    expect(asked.lookupPrefix.mock.calls.map(([{ from }]) => from)).toEqual([SIZE]);
    expect(asked.crowd).not.toHaveBeenCalled();
    expect(asked.lookup).not.toHaveBeenCalled();
  });

  test("a Conarium chain and its lock take a third receipt", async () => {
    const { at, own } = withExtensions();
    const chain = await openChain({ path: own("chain.jsonl"), key: at("service.key.json") });
    const access = {
      actor: { id: "gateway" },
      tool: "query",
      target: "crm",
      policy: { id: "p", version: "1" },
    };
    expect((await chain.append(access).finally(chain.close)).chain.seq).toBe(3);
    const verified = await verifyChain(own("chain.jsonl"), { pubkey: [at("service.pub.json")] });
    expect(verified).toMatchObject({ ok: true, count: 3 });
  });
});
