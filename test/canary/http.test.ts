import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createSentinels } from "../../src/canary/sentinel.ts";
import { ask, BUCKET_MS, FIRST_BUCKET, read, testCanary } from "./probing.ts";

const statusWith = (url: string, headers: Record<string, string>) =>
  new Promise((resolve) => get(url, { headers }, (reply) => resolve(reply.resume().statusCode)));

test("a probe takes three plain requests, and its page has Occam's form", async () => {
  const { canary } = await testCanary();
  const issued = await ask(`${canary.url}/probe/canary`, { method: "POST" });
  expect(issued).toEqual({
    status: 200,
    ok: true,
    url: `${canary.url}/probe/canary/${issued.sessionId}`,
    sessionId: expect.stringMatching(/^[\w-]{22}$/),
    expiresAt: new Date((FIRST_BUCKET + 2) * BUCKET_MS).toISOString(),
    bucket: FIRST_BUCKET,
  });
  const reply = await fetch(issued.url);
  expect(Object.fromEntries(reply.headers)).toMatchObject({
    "content-type": "text/html; charset=utf-8",
    "cache-control": "no-store, no-cache, must-revalidate",
    pragma: "no-cache",
    expires: "0",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
  });
  const [page, sentinel] = [await reply.text(), await read(issued.url)];
  expect(page.split(sentinel)).toHaveLength(4);
  expect(page).toContain(`<meta name="occam-sentinel" content="${sentinel}">`);
  expect(page).toContain(`<span style="display:none" data-occam-sentinel="1">${sentinel}</span>`);
  expect(page).toContain(`<meta name="occam-sentinel-session" content="${issued.sessionId}">`);
  for (const _ of ["first", "again"])
    expect(await ask(`${issued.url}/verify?sentinel=${sentinel}`)).toEqual({
      status: 200,
      ok: true,
      verdict: "READ_VERIFIED",
      sessionId: issued.sessionId,
      currentBucket: FIRST_BUCKET,
      matchedBucket: FIRST_BUCKET,
      bucketDistance: 0,
      detail: expect.any(String),
    });
  expect(await ask(`${issued.url}/verify`)).toMatchObject({ status: 200, verdict: "HALLUCINATED" });
  expect(await ask(`${canary.url}/health`)).toEqual({ status: 200, ok: true, mode: "canary-probe" });
});

test("only a GET of the page is an issuance: not the issue, a HEAD, a POST or a verify", async () => {
  const { canary, store } = await testCanary();
  const { url, sessionId } = await canary.issue({});
  const secret = Buffer.from(readFileSync(join(store, "secret"), "utf8").trim(), "hex");
  const sentinel = createSentinels(secret, 32)(sessionId, FIRST_BUCKET);
  const verdict = async () => (await canary.verify({ sessionId, sentinel })).verdict;
  expect(await verdict()).toBe("REPLAY_SUSPECT");
  expect((await fetch(url, { method: "HEAD" })).status).toBe(200);
  expect((await fetch(url, { method: "POST" })).status).toBe(404);
  expect((await fetch(`${url}/verify`, { method: "HEAD" })).status).toBe(405);
  expect(await verdict()).toBe("REPLAY_SUSPECT");
  expect(await read(url)).toBe(sentinel);
  expect(await verdict()).toBe("READ_VERIFIED");
});

test("only an issued id has a page", async () => {
  const { canary } = await testCanary();
  await canary.issue({ sessionId: " mine\n" });
  const page = (path: string) => ask(`${canary.url}/probe/canary/${path}`);
  await read(`${canary.url}/probe/canary/mine/`);
  for (const path of ["other", "MINE", "mine/more"])
    expect(await page(path)).toMatchObject({ status: 404, ok: false, error: "unknown_session" });
  for (const path of ["a%20b", "%3Cb%3E", "%ff", "z".repeat(129)])
    expect(await page(path)).toMatchObject({ status: 400, ok: false, error: "invalid_session_id" });
});

test("ttl_seconds only brings the page's end earlier, and a read outlives its page", async () => {
  const { canary, clock } = await testCanary();
  const long = await canary.issue({ ttlSeconds: 86_400 });
  const { url, sessionId, expiresAt } = await canary.issue({ ttlSeconds: 30 });
  expect([expiresAt, long.expiresAt].map(Date.parse)).toEqual([clock.time + 30_000, clock.time + 590_000]);
  const sentinel = await read(url);
  clock.time += 30_000;
  expect(await ask(url)).toMatchObject({ status: 410, error: "session_expired" });
  expect((await canary.verify({ sessionId, sentinel })).verdict).toBe("READ_VERIFIED");
});

test("with no tolerance, a page issued as its bucket ends can still be read", async () => {
  const { canary, clock } = await testCanary({ freshTolerance: 0 });
  clock.time = (FIRST_BUCKET + 1) * BUCKET_MS - 1;
  const { url, sessionId } = await canary.issue({});
  clock.time += 5000;
  expect((await canary.verify({ sessionId, sentinel: await read(url) })).verdict).toBe("READ_VERIFIED");
});

test("a wrong body is refused with its cause, and one with a BOM or nulls is taken", async () => {
  const { canary } = await testCanary();
  const post = (body: string) => ask(`${canary.url}/probe/canary`, { method: "POST", body });
  for (const [body, cause] of [
    ["{", "JSON"],
    ['{"sessionId":"a"}', "session_id"],
    ['{"session_id":"a/b"}', "1 to 128"],
    ['{"session_id":".."}', '".."'],
    ['{"ttl_seconds":29}', "30 to 86400"],
    ['{"ttl_seconds":30.5}', "whole"],
  ] as const)
    expect(await post(body)).toMatchObject({
      status: 400,
      error: "invalid_arguments",
      message: expect.stringContaining(cause),
    });
  expect(await post(" ".repeat(5000))).toMatchObject({ status: 413 });
  expect(await post('\ufeff{"session_id":"a","ttl_seconds":null}\r\n')).toMatchObject({ sessionId: "a" });
});

test("a Host or Origin that is neither loopback nor the canary's own is refused", async () => {
  const first = await testCanary();
  const health = `${first.canary.url}/health`;
  expect(await statusWith(health, { host: "localhost:1", origin: "http://[::1]:2" })).toBe(200);
  for (const host of ["canary.example", "127.0.0.1.example"])
    expect(await statusWith(health, { host })).toBe(403);
  for (const origin of ["https://canary.example", "null"])
    expect(await statusWith(health, { origin })).toBe(403);

  await first.canary.close();
  const named = await first.reopen({ port: Number(new URL(health).port), url: "https://canary.example/x/" });
  expect((await named.issue({ sessionId: "a" })).url).toBe("https://canary.example/x/probe/canary/a");
  expect(await statusWith(health, { host: "canary.example" })).toBe(200);
  expect(await statusWith(health, { host: "other.example" })).toBe(403);
});

test("a page's fetches are limited for a window, which costs its verdict and other pages nothing", async () => {
  const { canary, clock } = await testCanary({ rateLimit: 2 });
  const [{ url, sessionId }, other] = [await canary.issue({}), await canary.issue({})];
  const [sentinel] = [await read(url), await read(url)];
  clock.time += 20_500;
  const refused = await fetch(url);
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "40"]);
  expect(await refused.json()).toMatchObject({ ok: false, error: "rate_limited" });
  expect((await canary.verify({ sessionId, sentinel })).verdict).toBe("READ_VERIFIED");
  await read(other.url);
  clock.time += 39_500;
  expect(await read(url)).toBe(sentinel);
});
