import { once } from "node:events";
import { gzipSync } from "node:zlib";
import { afterEach, expect, test, vi } from "vitest";
import { request } from "../../src/io/request.ts";
import { codeAfter } from "../receipt/fixtures.ts";
import { serve } from "./serve.ts";

afterEach(() => vi.restoreAllMocks());

test("a reply at the limit is returned, whatever its status, and one byte more is refused", async () => {
  const url = await serve((_, res) => res.writeHead(418, { "x-tea": "yes" }).end("x".repeat(100)));
  const { status, headers, body } = await request(url, { maxBytes: 100 });
  expect([status, headers.get("x-tea"), body.length]).toEqual([418, "yes", 100]);
  expect(await codeAfter(request(url, { maxBytes: 99 }))).toBe("reply-too-large");
});

test("the method, headers and body are sent, and a reply may have no body", async () => {
  const seen: unknown[] = [];
  const url = await serve(async (req, res) => {
    seen.push(req.method, req.headers["x-a"], (await req.toArray()).join(""));
    res.writeHead(204).end();
  });
  const reply = await request(url, { method: "POST", headers: { "x-a": "b" }, body: "hello", maxBytes: 0 });
  expect([reply.status, reply.body.length, ...seen]).toEqual([204, 0, "POST", "b", "hello"]);
});

test("the limit counts a compressed reply at its full size", async () => {
  const url = await serve((_, res) =>
    res.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(1_000_000))),
  );
  expect(await codeAfter(request(url, { maxBytes: 10_000 }))).toBe("reply-too-large");
});

test("a reply without end is refused at the limit, and hung up on", async () => {
  let closed: Promise<unknown> | undefined;
  const url = await serve((_, res) => {
    closed = once(res, "close");
    res.write(Buffer.alloc(2000));
  });
  expect(await codeAfter(request(url, { maxBytes: 1000 }))).toBe("reply-too-large");
  await closed;
});

test.for(["before its headers", "within its body"])(
  "a server that stalls %s is given up on",
  async (when) => {
    const url = await serve((_, res) => when === "within its body" && res.write("x"));
    await expect(request(url, { maxBytes: 10, timeoutMs: 200 })).rejects.toMatchObject({
      code: "unreachable",
      message: expect.stringContaining("no full answer in 0.2 s"),
    });
  },
);

test("a reply that is cut short is never taken for whole, and the error omits the query", async () => {
  const url = await serve((_, res) =>
    res.writeHead(200, { "content-length": 10 }).write("half", () => res.destroy()),
  );
  const failure = await request(`${url}/path?secret=1`, { maxBytes: 10 }).catch((thrown) => thrown);
  expect(failure.code).toBe("unreachable");
  expect(failure.message).toContain(`${url}/path: `);
  expect(failure.message).not.toContain("secret");
});

test("the caller can cancel, during a request or before it", async () => {
  const cancel = new AbortController();
  const listener = vi.fn(() => cancel.abort(new Error("enough")));
  const url = await serve(listener);
  for (const _ of ["during", "before"])
    await expect(request(url, { maxBytes: 1, signal: cancel.signal })).rejects.toThrow("enough");
  expect(listener).toHaveBeenCalledOnce();
});

test.for([301, 302, 307, 308])("a %i is not followed", async (status) => {
  const target = vi.fn((_, res) => res.end());
  const location = await serve(target);
  const url = await serve((_, res) => res.writeHead(status, { location }).end());
  expect((await request(url, { maxBytes: 10 })).status).toBe(status);
  expect(target).not.toHaveBeenCalled();
});

// fetch is replaced, so nothing leaves the process even if the guard is broken.
test.for([
  ["http://log.invalid/", "url-unsafe"],
  ["http://localhost.log.invalid/", "url-unsafe"],
  ["http://127.0.0.1.log.invalid/", "url-unsafe"],
  ["https://user:hunter2@log.invalid/", "url-unsafe"],
  ["ftp://log.invalid/", "url-unsafe"],
  ["log.invalid", "url-unsafe"],
  ["https://log.invalid/", "ok"],
  ["http://localhost/", "ok"],
  ["http://[::1]/", "ok"],
])("asking for %s is %s, decided before any connection", async ([url, code]) => {
  const fetch = vi.spyOn(globalThis, "fetch").mockImplementation(async () => new Response(""));
  expect(await codeAfter(request(url, { maxBytes: 1 }))).toBe(code);
  expect(fetch).toHaveBeenCalledTimes(code === "ok" ? 1 : 0);
});
