import { expect, test } from "vitest";
import { publish } from "../../src/client/publish.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { servedLog, testLog } from "../support/logs.ts";
import { envelope, envelopes, provenLookup } from "./fixtures.ts";

test("a test log proves what it takes, and a lookup of it, under its auditors", async () => {
  const { client, policy } = await servedLog();
  const reference = randomBytes(32);
  const sent = [...envelopes(3, { reference }), envelope()];
  expect(await publish(client, policy.logs[0], sent)).toMatchObject([1, 2, 3, 4].map((index) => ({ index })));
  const { checkpoint, receipts } = await provenLookup(client, policy.logs[0], reference);
  expect(checkpoint).toMatchObject({ size: 6, audited: true });
  expect(receipts.map((receipt) => receipt.envelope)).toEqual(
    sent.slice(0, 3).map((bytes) => new Uint8Array(bytes)),
  );
});

test("appends made in one turn of the event loop share a batch", async () => {
  const { api } = await testLog({ bits: 8 });
  await Promise.all(envelopes(20).map((bytes) => api.append([bytes])));
  expect((await api.checkpoint()).split("\n")[1]).toBe("22");
});

test("a test log follows its clock a day forward, since its witnesses share it", async () => {
  let time = Date.UTC(2020, 0, 1);
  const { api, policy } = await testLog({ bits: 8, now: () => time });
  time += 86_400_000;
  expect(await publish(api, policy.logs[0], [envelope()])).toEqual([{ index: 1, time }]);
});
