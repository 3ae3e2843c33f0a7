import fc from "fast-check";
import { expect, test } from "vitest";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { serveApi, servedLog } from "../support/logs.ts";
import { envelope, envelopes, LOG_URL, provenLookup } from "./fixtures.ts";
import { rig } from "./rig.ts";

/** A reference in the bucket of its first byte, at 8 bits. */
const inBucket = (bucket: number, byte: number) => new Uint8Array(32).fill(byte).fill(bucket, 0, 1);

test("after any batches, each lookup proves exactly its reference's receipts, or that there are none", async () => {
  const references = [inBucket(0, 0), inBucket(0, 1), inBucket(1, 0), inBucket(255, 0)];
  const batches = fc.array(fc.array(fc.nat(3), { maxLength: 6 }), { maxLength: 6 });
  const property = fc.asyncProperty(batches, async (picks) => {
    const { open, trusted } = rig();
    const log = await open();
    const placed = references.map(() => []);
    for (const batch of picks) {
      const { results } = await log.append(batch.map((i) => envelope({ reference: references[i] })));
      for (const [at, i] of batch.entries()) placed[i].push(results[at]);
      for (const [i, reference] of references.entries()) {
        expect((await provenLookup(log, trusted, reference)).receipts).toMatchObject(placed[i]);
      }
    }
  });
  await fc.assert(property, { numRuns: 25 });
});

test("lookups during appends each agree with their own checkpoint", async () => {
  const { open, trusted } = rig();
  const log = await open();
  const reference = randomBytes(32);
  const worker = async () => {
    for (let i = 0; i < 10; i++) {
      const [placement] = (await log.append([envelope({ reference })])).results;
      expect((await provenLookup(log, trusted, reference)).receipts).toContainEqual(
        expect.objectContaining(placement),
      );
    }
  };
  await Promise.all([worker(), worker(), worker()]);
});

test("a flood in a bucket comes in bounded pages, and the one real receipt still comes out", async () => {
  const { open, trusted } = rig();
  const log = await open();
  const [flooded, real] = [inBucket(5, 1), inBucket(5, 2)];
  const copy = envelope({ reference: flooded });
  const variant = () => Uint8Array.from([...copy.subarray(0, -8), ...randomBytes(8)]);
  for (let i = 0; i < 3; i++) await log.append(Array.from({ length: 3000 }, variant));
  const [placement] = (await log.append([envelope({ reference: real })])).results;
  const { client } = await serveApi(LOG_URL, log);

  const few = await provenLookup(client, trusted, real);
  expect(few.receipts).toMatchObject([placement]);
  expect(few.pages.map((page) => page.records.length)).toEqual([8192, 809]);
  const many = await provenLookup(client, trusted, flooded);
  expect(many.pages.map((page) => page.entries.length)).toEqual([2048, 2048, 2048, 2048, 808]);
});

test("large receipts make shorter pages, which stay pinned while the log grows", async () => {
  const { api, client, policy } = await servedLog({ bits: 8 });
  const reference = randomBytes(32);
  for (let i = 0; i < 2; i++) await api.append(envelopes(150, { reference, bytes: 16_000 }));
  const growing = {
    ...client,
    lookup: (query) => client.lookup(query).finally(() => api.append([envelope({ reference })])),
  };
  const { pages } = await provenLookup(growing, policy.logs[0], reference);
  expect(pages.map((page) => page.entries.length)).toEqual([256, 44]);
});

test("`from` leaves out earlier leaves, and may lie past the end", async () => {
  const log = await rig().open();
  const reference = randomBytes(32);
  await log.append(envelopes(3, { reference }));
  expect(await log.lookup({ reference, from: 3 })).toMatchObject({
    records: [{ index: 3 }],
    entries: [{ index: 3 }],
  });
  expect(await log.lookup({ reference, from: 99 })).toMatchObject({
    records: [],
    proof: { leaves: [{ index: 4 }] },
  });
});
