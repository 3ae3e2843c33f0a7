import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { logApp } from "../../log-server/app.ts";
import { createCapacity, LIMITS, type Limits } from "../../log-server/capacity.ts";
import { httpLog } from "../../src/client/http-log.ts";
import type { LogApi } from "../../src/client/log-api.ts";
import { joinBytes } from "../../src/crypto/bytes.ts";
import { listen } from "../../src/io/listen.ts";
import { envelope, envelopes, LOG_URL } from "../log/fixtures.ts";
import { gate, PATIENT, rig } from "../log/rig.ts";

const KIB = 1024;
const BUSY = { status: 503, code: "log-busy", retryAfterMs: 1000 };

async function bounded(limits: Partial<Limits>, wrap = (_: LogApi): Partial<LogApi> => ({})) {
  const log = await rig().open();
  const clock = { time: 0 };
  const capacity = createCapacity({ ...LIMITS, ...limits }, () => clock.time);
  const { url, port, close } = await listen(
    logApp({ url: LOG_URL, api: { ...log, ...wrap(log) }, capacity }),
  );
  onTestFinished(close);
  /** A client that sends what it is given, and reads only when asked. */
  function raw(...parts: (string | Uint8Array)[]) {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    onTestFinished(() => void socket.destroy());
    for (const part of parts) socket.write(part);
    return socket;
  }
  const upload = (length: number, body: Uint8Array) =>
    raw(
      `POST /api/entries/batch HTTP/1.1\r\nhost: log.test\r\ncontent-type: application/cbor-seq\r\ncontent-length: ${length}\r\n\r\n`,
      body,
    );
  const held = () => expect.poll(capacity.held, PATIENT);
  return { client: httpLog({ endpoint: `${url}/api` }), capacity, clock, raw, upload, held };
}

test("of twice the uploads that fit, half are refused with Retry-After, and all go in afterwards", async () => {
  const batches = Array.from({ length: 8 }, () => envelopes(10, { bytes: 10_000 }));
  const each = joinBytes(batches[0]).length + 8 * KIB;
  const slow = gate();
  let waiting = 0;
  const { client, capacity, clock, held } = await bounded({ uploadBytes: 4 * each }, (log) => ({
    async append(batch) {
      waiting++;
      await slow.opened;
      return log.append(batch);
    },
  }));
  const admitted = batches.slice(0, 4).map((batch) => client.append(batch));
  await expect.poll(() => waiting, PATIENT).toBe(4);
  // What the log itself is slow over is never cut off.
  clock.time += 10 * LIMITS.patienceMs;
  for (const batch of batches.slice(4)) await expect(client.append(batch)).rejects.toMatchObject(BUSY);
  expect(capacity.held().uploads).toBe(4 * each);
  await client.checkpoint();

  slow.open();
  for (const reply of await Promise.all(admitted)) expect(reply.proof).not.toBeNull();
  for (const batch of batches.slice(4)) expect((await client.append(batch)).proof).not.toBeNull();
  await held().toEqual({ uploads: 0, downloads: 0 });
});

test("uploads that announce much and send nothing keep nobody out", async () => {
  const { client, upload, held } = await bounded({});
  const sockets = Array.from({ length: 50 }, () => upload(4096 * KIB, new Uint8Array()));
  await held().toMatchObject({ uploads: 50 * 8 * KIB });
  expect((await client.append(envelopes(100))).proof).not.toBeNull();
  for (const socket of sockets) socket.destroy();
  await held().toMatchObject({ uploads: 0 });
});

test("a stalled upload is cut off once another needs its room, and not before", async () => {
  const { client, upload, clock, held } = await bounded({ uploadBytes: 108 * KIB });
  const stalled = upload(100 * KIB, new Uint8Array(100 * KIB - 1));
  await expect
    .poll(() => client.append([envelope()]).catch((refusal) => refusal), PATIENT)
    .toMatchObject(BUSY);
  clock.time += LIMITS.patienceMs;
  expect((await client.append([envelope()])).proof).not.toBeNull();
  expect((await stalled.setEncoding("utf8").toArray()).join("")).toMatch(
    /^HTTP\/1.1 503.*retry-after: 1.*upload-too-slow/is,
  );
  await held().toMatchObject({ uploads: 0 });
});

test("a body of unstated length is held to the same budget", async () => {
  const { raw, held } = await bounded({ uploadBytes: 100 * KIB });
  const socket = raw(
    "POST /api/entries/batch HTTP/1.1\r\nhost: log.test\r\ncontent-type: application/cbor-seq\r\ntransfer-encoding: chunked\r\n\r\n20000\r\n",
    new Uint8Array(0x20000),
  );
  await expect.poll(() => String(socket.read()), PATIENT).toMatch(/^HTTP\/1.1 503/);
  await held().toMatchObject({ uploads: 0 });
});

test("lookups past their queue are refused, while tiles and appends go on", async () => {
  const slow = gate();
  let running = 0;
  const { client } = await bounded({ lookup: { running: 2, queued: 3 } }, (log) => ({
    async lookup(query) {
      running++;
      await slow.opened;
      return log.lookup(query);
    },
  }));
  const lookup = () => client.lookup({ reference: new Uint8Array(32) });
  const refusals = [];
  const lookups = Array.from({ length: 10 }, () => lookup().catch((refusal) => void refusals.push(refusal)));
  await expect.poll(() => refusals, PATIENT).toMatchObject(Array(5).fill(BUSY));
  expect(running).toBe(2);
  await client.append([envelope()]);
  expect(await client.tile({ level: 0, index: 0, width: 3 })).toHaveLength(96);
  slow.open();
  expect((await Promise.all(lookups)).filter(Boolean)).toHaveLength(5);
  expect((await lookup()).head).toBeDefined();
});

test("an answer that nobody reads is counted, and is dropped when another needs its room", async () => {
  // More than the system's socket buffers take.
  const huge = new Uint8Array(40 * KIB * KIB);
  const { client, raw, clock, held } = await bounded({ downloadBytes: huge.length + 8 * KIB }, () => ({
    tile: async () => huge,
  }));
  raw("GET /api/tile/0/000 HTTP/1.1\r\nhost: log.test\r\n\r\n");
  await held().toMatchObject({ downloads: huge.length + 8 * KIB });
  await expect(client.checkpoint()).rejects.toMatchObject(BUSY);
  clock.time += LIMITS.patienceMs;
  await client.checkpoint();
  await held().toMatchObject({ downloads: 0 });
});
