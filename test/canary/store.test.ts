import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { CanaryOptions } from "../../src/canary/index.ts";
import { testNotary } from "../support/notaries.ts";
import { ask, BUCKET_MS, read, testCanary } from "./probing.ts";

test("a flood fills only its own token's room, evicts nothing, and the room comes back with age", async () => {
  const { notary, token: flooder, issue } = await testNotary();
  const { canary, clock } = await testCanary({ notary, capacity: 256, rateLimit: 10_000 });
  const reads = [];
  for (const token of [flooder, issue()]) {
    const { url, sessionId } = await canary.issue({ token });
    reads.push({ token, sessionId, sentinel: await read(url) });
  }
  const flood = await Promise.allSettled(Array.from({ length: 400 }, () => canary.issue({ token: flooder })));
  const refusals = flood.flatMap((result) => (result.status === "rejected" ? result.reason.code : []));
  expect(refusals).toEqual(Array(145).fill("too-many-sessions"));
  for (const claim of reads) {
    expect((await canary.verify(claim)).verdict).toBe("READ_VERIFIED");
    await read((await canary.issue(claim)).url);
  }
  await read((await canary.issue({ token: issue() })).url);
  clock.time += 28 * BUCKET_MS;
  const later = await Promise.all(Array.from({ length: 256 }, () => canary.issue({ token: flooder })));
  expect(later).toHaveLength(256);
});

test.each([
  { bucketSeconds: 300, staleHorizon: 24, freshTolerance: 1 },
  { bucketSeconds: 3600, staleHorizon: 512, freshTolerance: 8 },
  { bucketSeconds: 30, staleHorizon: 1, freshTolerance: 0 },
])("a last-moment fetch is on record to the end of the horizon, and then dropped: %o", async (settings) => {
  const { canary, clock } = await testCanary(settings);
  const width = settings.bucketSeconds * 1000;
  const { url, sessionId, expiresAt } = await canary.issue({});
  clock.time = Date.parse(expiresAt) - 1;
  const sentinel = await read(url);
  const verdictAfter = async (ms: number) => {
    clock.time += ms;
    // Issuing is what clears out old sessions.
    await canary.issue({});
    return (await canary.verify({ sessionId, sentinel })).verdict;
  };
  expect(await verdictAfter(settings.staleHorizon * width)).toBe("READ_STALE");
  expect((await ask(url)).status).toBe(410);
  expect(await verdictAfter(1)).toBe("HALLUCINATED");
  await verdictAfter(2 * width);
  expect((await ask(url)).status).toBe(404);
});

test("issuing an id again keeps its earlier reads, and keeps its later ones for longer", async () => {
  const { canary, clock } = await testCanary();
  const probe = async () => ({
    sessionId: "a",
    sentinel: await read((await canary.issue({ sessionId: "a" })).url),
  });
  const first = await probe();
  clock.time += 24 * BUCKET_MS;
  const second = await probe();
  expect((await canary.verify(first)).verdict).toBe("READ_STALE");
  clock.time += 24 * BUCKET_MS;
  await canary.issue({});
  expect((await canary.verify(second)).verdict).toBe("READ_STALE");
});

test("the store records its version, and a newer one is refused", async () => {
  const { canary, store, reopen } = await testCanary();
  await canary.close();
  expect(readFileSync(join(store, "FORMAT"), "utf8")).toBe("sello canary store 1\n");
  writeFileSync(join(store, "FORMAT"), "sello canary store 2\n");
  await expect(reopen()).rejects.toMatchObject({ code: "store-format" });
});

test("the secret is private, and is never replaced behind the sessions' back", async () => {
  const { canary, store, reopen } = await testCanary();
  const { url, sessionId } = await canary.issue({});
  const sentinel = await read(url);
  await canary.close();
  const path = join(store, "secret");
  const secret = readFileSync(path, "utf8").trim();
  expect(statSync(path).mode & 0o777).toBe(0o600);
  const database = readFileSync(join(store, "data.mdb"));
  for (const form of [secret, Buffer.from(secret, "hex"), sentinel])
    expect(database.includes(form)).toBe(false);

  rmSync(path);
  await expect(reopen()).rejects.toMatchObject({ code: "file-missing" });
  for (const wrong of ["00".repeat(32), `${secret}z`]) {
    writeFileSync(path, wrong);
    const { code, message } = await reopen().catch((thrown) => thrown);
    expect([code, message.includes(wrong)]).toEqual(["store-damaged", false]);
  }
  writeFileSync(path, `\ufeff${secret}\r\n`);
  expect((await (await reopen()).verify({ sessionId, sentinel })).verdict).toBe("READ_VERIFIED");
});

test("a restart with settings that would misjudge earlier reads is refused", async () => {
  const { canary, reopen } = await testCanary();
  await canary.close();
  for (const changed of [{ bucketSeconds: 60 }, { sentinelBytes: 16 }, { staleHorizon: 48 }])
    await expect(reopen(changed)).rejects.toMatchObject({
      code: "store-settings",
      message: expect.stringContaining(Object.keys(changed).join()),
    });
  await reopen({ rateLimit: 5, freshTolerance: 2 });
});

test.each([
  [{ bucketSeconds: 29 }, "from 30 to 3600"],
  [{ rateLimit: "5" }, "whole number"],
  [{ freshTolerance: 3, staleHorizon: 3 }, "must exceed"],
  [{ notery: {} }, "no option notery"],
  [{ notary: Promise.resolve() }, "await openNotary"],
  [{ url: "canary.example" }, "https://canary.example"],
  [{ url: "https://a:b@canary.example" }, "no user"],
  [{ host: "0.0.0.0" }, "needs the url"],
])("the options %o are refused", async (options, cause) => {
  await expect(testCanary(options as CanaryOptions)).rejects.toThrow(cause);
});

test("a store that fails is the operator's to hear of, and gives no verdict", async () => {
  const errors: string[] = [];
  const { canary } = await testCanary({ onError: ({ code }) => errors.push(code) });
  await canary.close();
  await expect(canary.verify({ sessionId: "a", sentinel: "b" })).rejects.toMatchObject({ status: 503 });
  expect(errors).toEqual(["canary-unavailable"]);
});
