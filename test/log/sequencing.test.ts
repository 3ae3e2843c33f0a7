import { expect, test, vi } from "vitest";
import { openLmdbLogStore } from "../../log-server/store/lmdb.ts";
import { publish } from "../../src/client/publish.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { MAX_BATCH_ENVELOPES } from "../../src/limits.ts";
import { tempDir } from "../support/temp-dir.ts";
import { envelope, envelopes, provenLookup } from "./fixtures.ts";
import { DOWN, gate, PATIENT, rig, START } from "./rig.ts";

test("equal envelopes are one entry: in a batch, across batches and across restarts", async () => {
  const folder = tempDir();
  const { open, trusted, clock } = rig({ store: await openLmdbLogStore(folder) });
  const [a, b] = envelopes(2);
  const log = await open();
  const [first, second] = [1, 2].map((index) => ({ index, time: START }));
  expect(await publish(log, trusted, [a, b, a])).toEqual([first, second, first]);
  clock.time += 5000;
  expect(await publish(log, trusted, [b])).toEqual([second]);
  await log.close();
  const store = await openLmdbLogStore(folder);
  expect(await publish(await open({ store }), trusted, [b, a])).toEqual([second, first]);
  expect(await store.readSize()).toBe(4);
});

test("leaves are on disk before they are signed, and a checkpoint before anyone sees it", async () => {
  const { open, store, witnesses, honest } = rig({ rules: "quorum w1" });
  const events: string[] = [];
  for (const name of ["commit", "saveSigned", "saveWitnessed"] as const) {
    const write = store[name];
    store[name] = (async (value: never) => {
      events.push(`${name} begins`);
      await new Promise((resolve) => setTimeout(resolve, 5));
      return write(value).finally(() => events.push(`${name} ends`));
    }) as never;
  }
  witnesses.w1 = (request) => {
    events.push("witness asked");
    return honest.w1(request);
  };
  const log = await open({ connectWitness: ({ name }) => (name === "w1" ? witnesses.w1 : undefined) });
  await log.checkpoint();
  events.length = 0;
  await log.append([envelope()]);
  expect(events.join(", ")).toBe(
    "commit begins, commit ends, saveSigned begins, saveSigned ends, witness asked, saveWitnessed begins, saveWitnessed ends",
  );
});

test("a checkpoint that cannot be saved yet keeps no receipt from its place", async () => {
  const { open, store } = rig();
  const log = await open({ quorumWaitMs: 500 });
  await vi.waitFor(() => log.checkpoint(), PATIENT);
  const stuck = gate();
  vi.spyOn(store, "saveSigned").mockImplementation(() => stuck.opened);
  for (const index of [1, 3])
    expect(await log.append([envelope()])).toMatchObject({ results: [{ index }], proof: null });
});

test("a failed commit leaves no trace, so a retry is a new entry under a right index", async () => {
  const { open, store, trusted, clock } = rig();
  const log = await open();
  const reference = randomBytes(32);
  const [lost, retried] = envelopes(2, { reference });
  vi.spyOn(store, "commit").mockRejectedValueOnce(new Error("disk full"));
  clock.time += 9000;
  await expect(log.append([lost, retried])).rejects.toThrow("disk full");
  clock.time = START;
  expect(await publish(log, trusted, [retried])).toEqual([{ index: 1, time: START }]);
  expect((await provenLookup(log, trusted, reference)).receipts).toMatchObject([{ index: 1 }]);
});

test("a commit that landed but was reported as failed is not made twice", async () => {
  const { open, store, trusted } = rig();
  const log = await open();
  const { commit } = store;
  vi.spyOn(store, "commit").mockImplementationOnce((batch) =>
    commit(batch).then(() => Promise.reject(new Error("connection lost"))),
  );
  const [a, b] = envelopes(2);
  await expect(log.append([a])).rejects.toThrow("connection lost");
  expect(await publish(log, trusted, [b, a])).toMatchObject([{ index: 3 }, { index: 1 }]);
});

test("a sequencer that loses the race catches up and places its envelopes after the winner's", async () => {
  const { open, store, trusted, problems } = rig();
  const [loser, winner] = [await open(), await open()];
  const reference = randomBytes(32);
  const [mine, shared, theirs] = envelopes(3, { reference });
  const { commit } = store;
  vi.spyOn(store, "commit").mockImplementationOnce(async (batch) => {
    await winner.append([theirs, shared]);
    return commit(batch);
  });
  expect(await publish(loser, trusted, [mine, shared])).toMatchObject([{ index: 4 }, { index: 2 }]);
  expect((await provenLookup(winner, trusted, reference)).receipts).toMatchObject(
    [1, 2, 4].map((index) => ({ index })),
  );
  expect(problems).toEqual([]);
});

test("starting reads no more than 2^bits leaves, however long the log", async () => {
  const { open, store, trusted } = rig();
  const reference = randomBytes(32);
  const log = await open();
  for (let i = 0; i < 14; i++) await log.append([...envelopes(99), envelope({ reference })]);
  await log.close();
  const reads = vi.spyOn(store, "readRecords");
  const again = await open();
  expect(reads.mock.calls.reduce((sum, [start, end]) => sum + end - start, 0)).toBeLessThanOrEqual(256);
  await again.append([envelope({ reference })]);
  expect((await provenLookup(again, trusted, reference)).receipts).toHaveLength(15);
});

test("time never goes back with the clock, even over a restart", async () => {
  const { open, clock } = rig();
  const log = await open();
  clock.time += 10_000;
  await log.append([envelope()]);
  await log.close();
  clock.logLead = -30_000;
  expect((await (await open()).append([envelope()])).results).toEqual([{ index: 3, time: START + 10_000 }]);
});

test.each(["running", "down", "without witnesses"])(
  "a clock that leaps while the log is %s stops it until mended",
  async (when) => {
    const { open, clock, store, witnesses, codes } = rig();
    let log = await open({ quorumWaitMs: 200 });
    await vi.waitFor(() => log.checkpoint(), PATIENT);
    await log.append([envelope()]);
    clock.logLead = 86_400_000;
    if (when === "down") log = await log.close().then(() => open({ quorumWaitMs: 200 }));
    if (when === "without witnesses") Object.assign(witnesses, { w1: DOWN, w2: DOWN, w3: DOWN });
    const refused = () =>
      expect(log.append([envelope()])).rejects.toMatchObject({ status: 503, code: "clock-ahead" });
    await vi.waitFor(refused, PATIENT);
    expect([await store.readSize(), codes().at(-1)]).toEqual([3, "clock-ahead"]);
    clock.logLead = 30_000;
    expect((await log.append([envelope()])).results).toEqual([{ index: 3, time: START + 30_000 }]);
  },
);

test("a full queue refuses at once, and the log recovers by itself", async () => {
  const { open, store } = rig();
  const log = await open();
  const { commit } = store;
  const disk = gate();
  vi.spyOn(store, "commit").mockImplementation((batch) => disk.opened.then(() => commit(batch)));
  const batch = Array(250).fill(envelope({ bytes: 16_000 }));
  const queued = Array.from({ length: 8 }, () => log.append(batch));
  await expect(log.append(batch)).rejects.toMatchObject({
    status: 503,
    code: "log-busy",
    retryAfterMs: 1000,
  });
  await expect(log.append(Array(MAX_BATCH_ENVELOPES + 1).fill(envelope()))).rejects.toMatchObject({
    status: 413,
  });
  disk.open();
  await Promise.all(queued);
  expect((await log.append(batch)).proof).not.toBeNull();
});

test("closing answers the appends under way, and refuses new ones", async () => {
  const log = await rig().open();
  const underWay = log.append([envelope()]);
  const closed = log.close();
  await expect(log.append([envelope()])).rejects.toMatchObject({ code: "log-stopping" });
  expect((await underWay).proof).not.toBeNull();
  await closed;
});

test("a store opens only under its own origin, key and bits", async () => {
  const { open, key, policy } = rig();
  await (await open()).close();
  const anyLog = { ...policy, logs: [] };
  for (const [options, message] of [
    [{ bits: 9 }, "8 bits, not 9"],
    [{ key: signingKey(key.kid), policy: anyLog }, "under another key"],
    [{ key: { ...key, kid: "other.test/log" } }, "not other.test/log"],
  ] as const) {
    await expect(open(options)).rejects.toMatchObject({
      code: "store-mismatch",
      message: expect.stringContaining(message),
    });
  }
  await expect((await open({ bits: undefined })).checkpoint()).resolves.toContain("log.test/api\n1\n");
});

test("nothing is signed over a store that contradicts its index or its last checkpoint", async () => {
  const { open, store } = rig();
  const log = await open({ quorumWaitMs: 100 });
  await vi.waitFor(() => log.checkpoint(), PATIENT);
  await log.append(envelopes(2));
  await expect.poll(async () => (await store.readSigned()).size, PATIENT).toBe(4);
  await expect(open({ store: { ...store, readRecords: async () => [] } })).rejects.toMatchObject({
    code: "store-damaged",
  });

  vi.spyOn(store, "readHashes").mockImplementation(async (nodes) => nodes.map(() => new Uint8Array(32)));
  await expect(open()).rejects.toMatchObject({ code: "store-damaged" });
  await expect(log.append([envelope()])).rejects.toMatchObject({ code: "store-damaged" });
  expect((await store.readSigned()).size).toBe(4);
});
