import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { checkpointFile } from "../../log-server/export/layout.ts";
import { restoreLog } from "../../log-server/export/restore.ts";
import { s3Destination } from "../../log-server/export/s3.ts";
import { memoryLogStore } from "../../log-server/store/memory.ts";
import { listen } from "../../src/io/listen.ts";
import { contentsOf, history } from "./history.ts";
import { sharedSeaweed } from "./seaweed.ts";

const CREDENTIALS = { region: "here", accessKeyId: "a", secretAccessKey: "b" };
const seaweed = sharedSeaweed();

test("a log goes to a bucket with the headers of C2SP, and comes back whole", async (context) => {
  const { settings, get } = await seaweed(context);
  const destination = s3Destination("s3://logs/a/2027/", settings);
  const log = await history();
  for (const count of [10, 10, 600, 10]) {
    await log.grow(count);
    await log.exportNow({ destination });
  }
  const headers = async (path: string) => {
    const reply = await get(`a/2027/${path}`);
    return reply.ok ? [reply.headers.get("content-type"), reply.headers.get("cache-control")] : reply.status;
  };
  const immutable = "public, max-age=604800, immutable";
  expect(await headers("checkpoint")).toEqual(["text/plain; charset=utf-8", "no-store"]);
  expect(await headers("tile/entries/000")).toEqual(["application/octet-stream", immutable]);
  expect(await headers("checkpoints/001")).toEqual(["application/json", immutable]);
  expect(await headers("checkpoints/002")).toEqual(["application/json", "no-store"]);
  expect([await headers("tile/entries/000.p/12"), await headers("tile/0/000.p/23")]).toEqual([404, 404]);

  const store = memoryLogStore();
  await restoreLog({ source: destination, log: log.trusted, store });
  expect(await contentsOf(store)).toEqual(await contentsOf(log.store));
  await expect((await history()).exportNow({ destination })).rejects.toMatchObject({
    code: "export-mismatch",
  });
});

test("of several exporters that would replace one checkpoint in a bucket, one does", async (context) => {
  const destination = s3Destination("s3://logs/race", (await seaweed(context)).settings);
  const first = checkpointFile("first");
  expect(await destination.swap(first, undefined)).toBe(true);
  const won = await Promise.all(
    ["a", "b", "c"].map((note) => destination.swap(checkpointFile(note), first.bytes)),
  );
  expect(won.filter(Boolean)).toHaveLength(1);
});

test("a wrong secret and a missing bucket are named, and the secret is not", async (context) => {
  const { settings } = await seaweed(context);
  const log = await history();
  const failure = (location: string, secretAccessKey: string) =>
    log.exportNow({ destination: s3Destination(location, { ...settings, secretAccessKey }) }).catch(String);
  const refused = await failure("s3://logs", "not-the-secret");
  expect(refused).toContain("403 SignatureDoesNotMatch");
  expect(refused).not.toContain("not-the-secret");
  expect(await failure("s3://absent", settings.secretAccessKey)).toContain("404 NoSuchBucket");
});

test("a request that S3 asks to have again is sent again, and a refused one is not", async () => {
  const statuses = [503, 500, 200, 403];
  const destination = await bucketOf(() => new Response("", { status: statuses.shift() }));
  await destination.write(checkpointFile("note"));
  await expect(destination.write(checkpointFile("note"))).rejects.toMatchObject({ code: "s3-refused" });
  expect(statuses).toEqual([]);
  expect(() => s3Destination("s3://logs/../other", { endpoint: "", ...CREDENTIALS })).toThrow(
    "s3://BUCKET/PREFIX",
  );
});

async function bucketOf(fetch: (request: Request) => Response) {
  const server = await listen({ fetch });
  onTestFinished(server.close);
  return s3Destination("s3://logs", { endpoint: server.url, ...CREDENTIALS });
}
const [old, next] = [checkpointFile("old"), checkpointFile("next")];

test("a checkpoint is replaced on a server that weakens the ETag of what it compresses", async () => {
  const bucket = await bucketOf(({ method, headers }) => {
    if (method === "PUT") return new Response("", { status: headers.get("if-match") === '"1"' ? 200 : 412 });
    return headers.get("accept-encoding")?.includes("gzip")
      ? new Response(gzipSync(old.bytes), { headers: { etag: 'W/"1"', "content-encoding": "gzip" } })
      : new Response(old.bytes, { headers: { etag: '"1"' } });
  });
  expect(await bucket.swap(next, old.bytes)).toBe(true);
});

test("a checkpoint that is deleted under a swap loses the race", async () => {
  const replies = [new Response(old.bytes, { headers: { etag: '"1"' } })];
  const bucket = await bucketOf(
    () => replies.pop() ?? new Response("<Code>NoSuchKey</Code>", { status: 404 }),
  );
  expect(await bucket.swap(next, old.bytes)).toBe(false);
});

test("a server without conditional writes is refused, and not waited for", async () => {
  const statuses = [408, 404, 501];
  const bucket = await bucketOf(() => new Response("", { status: statuses.shift() }));
  await expect(bucket.swap(next, undefined)).rejects.toMatchObject({
    code: "s3-refused",
    message: expect.stringContaining("If-None-Match"),
  });
});
