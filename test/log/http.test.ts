import { connect } from "node:net";
import { expect, test, vi } from "vitest";
import { readTile, tileHashReader } from "../../src/client/tile-reader.ts";
import { fromText, toHex, toText } from "../../src/crypto/bytes.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { encodeLeaf } from "../../src/tlog/leaf.ts";
import { hashLeaf, readRoot, verifyInclusion } from "../../src/tlog/merkle.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import { serveApi, servedLog } from "../support/logs.ts";
import { envelope, envelopes, LOG_URL } from "./fixtures.ts";
import { rig } from "./rig.ts";

const post = (url: string, type: string, body: unknown) =>
  fetch(url, { method: "POST", headers: { "content-type": type }, body, duplex: "half" } as RequestInit);

test("the reference implementation's JSON gets the log's own time and a proof, as does the raw envelope", async () => {
  const time = Date.UTC(2027, 0, 2, 3, 4, 5, 678);
  const { endpoint, policy } = await servedLog({ bits: 8, now: () => time });
  const sent = envelope();
  const json = {
    logUrl: LOG_URL,
    envelope: toText(sent, "base64url"),
    integratedTime: "2001-01-01T00:00:00Z",
  };
  const entry = await (
    await post(`${endpoint}/entries`, "Application/JSON; charset=utf-8", JSON.stringify(json))
  ).json();
  expect(entry).toMatchObject({ ...json, index: 1, integratedTime: "2027-01-02T03:04:05Z", proof: { time } });
  const leaf = { index: 1, hash: hashLeaf(encodeLeaf({ type: "receipt", time, envelope: sent })) };
  const checkpoint = verifyWitnessedCheckpoint(entry.proof.checkpoint, policy.logs[0]);
  expect(
    verifyInclusion(
      [leaf],
      checkpoint,
      entry.proof.path.map((hash) => fromText(hash, "base64")),
    ),
  ).toBe(true);

  const chunked = await post(`${endpoint}/entries`, "application/cose", new Blob([sent]).stream());
  expect(await chunked.json()).toMatchObject({ index: 1, envelope: json.envelope });
});

test("a bad request is refused with a code that names the cause, and the next one is served", async () => {
  const { endpoint, client } = await servedLog({ bits: 8 });
  const otherLog = JSON.stringify({
    logUrl: "https://other.test/",
    envelope: toText(envelope(), "base64url"),
  });
  for (const [path, type, body, answer] of [
    ["entries", "cose", new Uint8Array(), "400 envelope-malformed"],
    ["entries", "cose", new Uint8Array(16_385), "413 envelope-too-large"],
    ["entries", "cose", new Blob([new Uint8Array(16_385)]).stream(), "413 envelope-too-large"],
    ["entries", "json", "{", "400 request-malformed"],
    ["entries", "json", "null", "400 request-malformed"],
    ["entries", "json", '{"envelope":"not base64!"}', "400 request-malformed"],
    ["entries", "json", otherLog, "400 log-url-mismatch"],
    ["entries", "xml", "<a/>", "415 content-type-unsupported"],
    ["entries/batch", "cbor-seq", envelope().subarray(0, 50), "400 batch-malformed"],
    ["entries/batch", "cbor-seq", new Uint8Array(4097), "413 batch-too-large"],
    ["checkpoint", "json", "{}", "404 not-found"],
  ] as const) {
    const problem = await (await post(`${endpoint}/${path}`, `application/${type}`, body)).json();
    expect(`${problem.status} ${problem.code}`).toBe(answer);
    await client.checkpoint();
  }
  const lookup = `entries?sello_token_ref=${"0".repeat(64)}`;
  for (const query of ["entries", `${lookup}0`, `${lookup}&from=-1`, `${lookup}&size=1e3`, "checkpoints"]) {
    expect(await (await fetch(`${endpoint}/${query}`)).json()).toMatchObject({ code: "request-malformed" });
  }
});

test("a batch that announces more than 4 MiB is refused before it is sent, and its connection closed", async () => {
  const { endpoint } = await servedLog({ bits: 8 });
  const socket = connect(Number(new URL(endpoint).port), "127.0.0.1");
  socket.write(
    "POST /api/entries/batch HTTP/1.1\r\nhost: log.test\r\ncontent-type: application/cbor-seq\r\ncontent-length: 4194305\r\n\r\n",
  );
  expect((await socket.setEncoding("utf8").toArray()).join("")).toMatch(
    /^HTTP\/1.1 413.*connection: close.*batch-too-large/is,
  );
});

test("a lookup takes uppercase hex, and any origin may read it", async () => {
  const { endpoint, api } = await servedLog({ bits: 8 });
  const reference = randomBytes(32);
  await api.append([envelope({ reference })]);
  const reply = await fetch(`${endpoint}/entries?sello_token_ref=${toHex(reference).toUpperCase()}`);
  expect(Object.fromEntries(reply.headers)).toMatchObject({
    "access-control-allow-origin": "*",
    "cache-control": "no-store",
  });
  expect((await reply.json()).entries).toMatchObject([{ index: 1 }]);
});

test("tiles rebuild the checkpoint's root, and carry the headers of C2SP", async () => {
  const { endpoint, api, client, policy } = await servedLog({ bits: 8 });
  await api.append(envelopes(598));
  const { size, root } = verifyWitnessedCheckpoint(await client.checkpoint(), policy.logs[0]);
  expect(await readRoot(size, tileHashReader(client, size))).toEqual(root);
  for (const [index, width] of [
    [1, 256],
    [2, 88],
    [0, 3],
  ]) {
    const entries = await readTile(client, { level: "entries", index, width });
    expect(entries.map(hashLeaf)).toEqual(await readTile(client, { level: 0, index, width }));
  }

  const headers = async (path: string, encoding = "gzip") => {
    const reply = await fetch(`${endpoint}/${path}`, { headers: { "accept-encoding": encoding } });
    return [
      reply.status,
      ...["content-type", "cache-control", "content-encoding"].map((name) => reply.headers.get(name)),
    ];
  };
  const tile = [200, "application/octet-stream", "public, max-age=604800, immutable"];
  expect(await headers("checkpoint")).toEqual([200, "text/plain; charset=utf-8", "no-store", null]);
  expect(await headers("tile/1/000.p/2")).toEqual([...tile, null]);
  expect(await headers("tile/entries/000", "br, gzip")).toEqual([...tile, "gzip"]);
  for (const refusing of ["identity", "gzip;q=0"])
    expect(await headers("tile/entries/000", refusing)).toEqual([...tile, null]);
  for (const missing of [
    "0/002",
    "0/002.p/89",
    "1/000.p/3",
    "63/000.p/1",
    "0/0",
    "0/000.p/256",
    "0/000.p/300",
  ]) {
    expect(await headers(`tile/${missing}`)).toEqual([404, "application/problem+json", "no-store", null]);
  }
});

test.each(["https://log.test/", "https://log.test/a/:b/*/%20"])(
  "the log %s is served under that path alone",
  async (url) => {
    const { client, endpoint } = await servedLog({ url, bits: 8 });
    expect((await client.append([envelope({ logUrl: url })])).results).toMatchObject([{ index: 1 }]);
    expect((await fetch(new URL("/a/x/y/%20/checkpoint", endpoint))).status).toBe(404);
  },
);

test("the cause of a failure goes to the operator, and not to the client", async () => {
  const { open, store } = rig();
  const onProblem = vi.fn();
  const { client } = await serveApi(LOG_URL, await open(), onProblem);
  const cause = new Error("/var/lib/sello is full");
  vi.spyOn(store, "commit").mockRejectedValue(cause);
  await expect(client.append([envelope()])).rejects.toMatchObject({
    status: 500,
    message: expect.not.stringContaining("/var"),
  });
  expect(onProblem).toHaveBeenCalledWith(cause);
});
