import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { witnessApp } from "../../log-server/witness/app.ts";
import { createWitness, memoryWitnessStore } from "../../log-server/witness/witness.ts";
import { utf8 } from "../../src/crypto/bytes.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { listen } from "../../src/io/listen.ts";
import { formatCheckpoint } from "../../src/tlog/checkpoint.ts";
import { verifyFork } from "../../src/tlog/fork.ts";
import { parseNote, signNote, verifyCosignatures } from "../../src/tlog/note.ts";
import { noteKey } from "../../src/tlog/note-key.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { parseCosignRequest } from "../../src/tlog/witness-protocol.ts";
import { TIME, tesseraLog, tiledLog, trusting } from "../audit/tiled-log.ts";
import { publicJson } from "../support/public-data.ts";

const key = signingKey("witness.test/ours");
const cosignedAt = (note: string) =>
  verifyCosignatures(parseNote(note), noteKey(key.kid, "witness", key.publicKey));

async function serve(logs: TrustedLog[], now = () => TIME) {
  const listener = await listen(witnessApp(createWitness({ key, logs, store: memoryWitnessStore(), now })));
  onTestFinished(() => listener.close());
  return {
    async post(body: string | ReadableStream) {
      const reply = await fetch(`${listener.url}/add-checkpoint`, {
        method: "POST",
        body,
        duplex: "half",
      } as RequestInit);
      return {
        status: reply.status,
        contentType: reply.headers.get("content-type"),
        body: await reply.text(),
      };
    },
    get: (origin: string, what: string) =>
      fetch(`${listener.url}/${createHash("sha256").update(origin).digest("hex")}/${what}`),
  };
}

test("the recorded litewitness exchanges get the specification's answers", async (context) => {
  const { logVkey, exchanges } = publicJson(context, "tlog/witness-transcript.json");
  const { post } = await serve([trusting(logVkey)]);
  expect(
    (await post(`old 0\n\n${tesseraLog(context, "tessera600Witnessed").checkpoints.checkpoint}`)).status,
  ).toBe(200);
  expect(exchanges).toHaveLength(7);
  for (const { desc, request, status, contentType, response } of exchanges) {
    const reply = await post(request);
    // This litewitness is older than the specification's 404.
    expect(reply, desc).toMatchObject({ status: desc === "unknown origin" ? 404 : status, contentType });
    if (status === 409) expect(reply.body).toBe(response);
    if (status === 200) expect(cosignedAt(parseCosignRequest(request).note + reply.body)).toEqual([TIME]);
  }
});

test("each log has its own state, which monitors can read, and a repeat gets a fresh time", async () => {
  const [a, b] = [tiledLog().batch(3), tiledLog(signingKey("b.test/api")).batch(9)];
  let now = TIME;
  const { post, get } = await serve([a.trusted, b.trusted], () => now);
  expect((await post(await a.request(0))).status).toBe(200);
  expect((await get("b.test/api", "checkpoint")).status).toBe(404);
  expect(await post(await b.request(5))).toEqual({
    status: 409,
    contentType: "text/x.tlog.size",
    body: "0\n",
  });
  expect((await post(await b.request(0))).status).toBe(200);
  now += 60_000;
  expect((await post(await a.request(5))).status).toBe(200);
  const kept = await (await get("log.test/api", "checkpoint")).text();
  expect(kept.startsWith(a.publish())).toBe(true);
  expect(cosignedAt(kept)).toEqual([now]);
});

test("each bad request has its status, and none moves the witness", async () => {
  const log = tiledLog().batch(3);
  const { post } = await serve([log.trusted]);
  const good = await log.request(0);
  const hash = `${Buffer.alloc(32).toString("base64")}\n`;
  const falseEmpty = signNote(
    formatCheckpoint({ origin: log.key.kid, size: 0, root: new Uint8Array(32) }),
    log.key,
  );
  for (const [status, body] of [
    [400, ""],
    [400, good.replaceAll("\n", "\r\n")],
    [400, good.replace("old 0", "old 00")],
    [400, good.replace("old 0", "old 6")],
    [400, good.replace("old 0\n", `old 0\n${hash.repeat(64)}`)],
    [403, await tiledLog().batch(3).request(0)],
    [403, good.replace("\n5\n", "\n6\n")],
    [404, await tiledLog(signingKey("other.test/api")).batch(3).request(0)],
    [422, good.replace("old 0\n", `old 0\n${hash}`)],
    [422, `old 0\n\n${falseEmpty}`],
    [413, "x".repeat(300_000)],
    [413, new Blob([utf8("x".repeat(300_000)).slice()]).stream()],
    [200, good],
  ] as const) {
    expect((await post(body)).status).toBe(status);
  }
});

test("a fork is refused, and two roots of one size are kept as evidence", async () => {
  const log = tiledLog().batch(3);
  const other = tiledLog(log.key).batch(3, TIME + 1);
  const { post, get } = await serve([log.trusted]);
  await post(await log.request(0));
  expect((await get(log.key.kid, "fork")).status).toBe(404);
  expect((await post(await other.request(5))).status).toBe(422);
  expect((await post(await other.batch(4, TIME + 1).request(5))).status).toBe(422);
  expect(verifyFork(await (await get(log.key.kid, "fork")).json(), log.trusted.key).larger.size).toBe(5);
  expect((await post(await log.batch(1).request(5))).status).toBe(200);
});

test("no change to a request's proof or checkpoint gets it cosigned", async () => {
  const log = tiledLog().batch(3);
  const { addCheckpoint } = createWitness({ key, logs: [log.trusted], store: memoryWitnessStore() });
  await addCheckpoint(await log.request(0));
  const good = await log.batch(9).request(5);
  await fc.assert(
    fc.asyncProperty(
      fc.nat(good.length - 1),
      fc.string({ unit: "binary-ascii", maxLength: 2 }),
      async (at, text) => {
        const body = good.slice(0, at) + text + good.slice(at + 1);
        fc.pre(body !== good);
        expect([400, 403, 404, 409, 422]).toContain((await addCheckpoint(body)).status);
      },
    ),
    { numRuns: 300 },
  );
  expect((await addCheckpoint(good)).status).toBe(200);
});

test("of forks that race, one is cosigned", async () => {
  const { key: logKey, trusted } = tiledLog();
  const { addCheckpoint } = createWitness({ key, logs: [trusted], store: memoryWitnessStore() });
  const requests = await Promise.all([1, 2, 3].map((n) => tiledLog(logKey).batch(n).request(0)));
  const replies = await Promise.all(requests.map((request) => addCheckpoint(request)));
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
});

test("no cosignature leaves if the store cannot record it", async () => {
  const log = tiledLog().batch(1);
  const store = memoryWitnessStore();
  const witness = createWitness({ key, logs: [log.trusted], store });
  await witness.ready;
  store.swap = () => Promise.reject(new Error("disk full"));
  await expect(witness.addCheckpoint(await log.request(0))).rejects.toThrow("disk full");
});

test("a store serves one key in one mode", async () => {
  const log = tiledLog().batch(1);
  const options = { key, logs: [log.trusted], store: memoryWitnessStore() };
  await createWitness(options).ready;
  for (const change of [{ key: signingKey(key.kid) }, { audit: () => log.source }]) {
    const reply = createWitness({ ...options, ...change }).addCheckpoint(await log.request(0));
    await expect(reply).rejects.toMatchObject({ code: "witness-store-taken" });
  }
  expect((await createWitness(options).addCheckpoint(await log.request(0))).status).toBe(200);
});
