import type { RequestListener } from "node:http";
import { createGzip } from "node:zlib";
import express from "express";
import { expect, test } from "vitest";
import { Denied } from "../../src/index.ts";
import { answerDenied, notarizeNode } from "../../src/service/http/index.ts";
import { testNotary } from "../support/notaries.ts";
import { sha } from "./apps.ts";
import { eventually, listen } from "./serving.ts";

async function plain(handler: RequestListener, outer?: RequestListener) {
  const service = await testNotary();
  const middleware = notarizeNode(service.notary);
  const thrown: unknown[] = [];
  const server = await listen((req, res) => {
    outer?.(req, res);
    middleware(req, res, () => handler(req, res)).catch((error) => thrown.push(error));
  });
  const call = (path = "/") => fetch(server.url + path, { headers: { authorization: service.token } });
  return { ...service, ...server, thrown, call };
}

test("writeHead keeps its message and repeated headers, and the receipt is still named", async () => {
  const { call, receipts } = await plain((_, res) =>
    res.writeHead(201, "Made", ["set-cookie", "a=1", "Set-Cookie", "b=2"]).end("6869", "hex"),
  );
  const response = await call();
  expect([response.statusText, await response.text()]).toEqual(["Made", "hi"]);
  expect(response.headers.getSetCookie()).toEqual(["a=1", "b=2"]);
  expect(response.headers.has("sello-receipt")).toBe(true);
  expect(await receipts()).toMatchObject([{ outputHash: sha("201\nhi") }]);
});

test("a response that waits for its receipt looks sent, and cannot be changed", async () => {
  const { call, thrown, receipts } = await plain((_, res) => {
    res.end("first");
    expect([res.headersSent, res.writableEnded]).toEqual([true, true]);
    res.statusCode = 500;
    res.end("second");
    res.setHeader("late", "1");
  });
  const response = await call();
  expect([response.status, await response.text()]).toEqual([200, "first"]);
  await eventually(() => thrown).toMatchObject([{ code: "ERR_HTTP_HEADERS_SENT" }]);
  expect(await receipts()).toMatchObject([{ status: "success", outputHash: sha("200\nfirst") }]);
});

test("what a plain handler throws becomes a receipt and an answer, and only a Denied stops there", async () => {
  const { call, thrown, receipts } = await plain(async (req, res) => {
    if (req.url === "/midway") res.write("part");
    throw req.url === "/deny" ? new Denied("no", "over-limit") : new Error("password=1");
  });
  expect((await call("/deny")).status).toBe(403);
  expect(await (await call()).json()).toMatchObject({ status: 500, detail: "the service failed" });
  await expect(call("/midway").then((response) => response.text())).rejects.toThrow();
  await eventually(() => thrown).toHaveLength(2);
  expect(await receipts()).toMatchObject([
    { status: "denied", fields: { "sello.reason": "over-limit" } },
    { status: "error" },
    { status: "error", outputHash: sha("200\npart") },
  ]);
});

test("behind compression, the hash is of the body that fetch gives the client", async () => {
  const { call, receipts } = await plain(
    (_, res) => {
      res.write("squeeze ");
      res.end("me");
    },
    (_, res) => {
      const [write, end] = [res.write.bind(res), res.end.bind(res)];
      const gzip = createGzip().on("data", write).on("end", end);
      const begin = () =>
        gzip.bytesWritten + gzip.writableLength > 0 || res.writeHead(200, { "content-encoding": "gzip" });
      Object.assign(res, {
        write: (chunk: Buffer) => begin() && gzip.write(chunk),
        end: (chunk: Buffer) => begin() && gzip.end(chunk),
      });
    },
  );
  const response = await call();
  expect([response.headers.get("content-encoding"), await response.text()]).toEqual(["gzip", "squeeze me"]);
  expect(await receipts()).toMatchObject([{ outputHash: sha("200\nsqueeze me") }]);
});

test("under an Express mount, the receipt has the whole path as it was sent", async () => {
  const { notary, token, receipts } = await testNotary();
  const { raw } = await listen(express().use("/admin", notarizeNode(notary), (_, res) => res.send("ran")));
  await raw(`GET /admin/../home HTTP/1.1\r\nHost: x\r\nAuthorization: ${token}\r\nConnection: close\r\n\r\n`)
    .closed;
  expect(await receipts()).toMatchObject([{ actionType: "http.GET /admin/../home", status: "success" }]);
});

test("an Express handler that fails in mid-response gets an error, not a success", async () => {
  const { notary, token, receipts } = await testNotary();
  const app = express().use(notarizeNode(notary), (_, res, next) =>
    res.write("part", () => next(new Error("broke"))),
  );
  const { url } = await listen(app);
  await expect(fetch(url, { headers: { authorization: token } }).then((r) => r.text())).rejects.toThrow();
  await eventually(() => notary.status().running).toBe(0);
  expect(await receipts()).toMatchObject([{ status: "error", outputHash: sha("200\npart") }]);
});

test("answerDenied keeps the reason of a Denied from an Express handler, and passes other errors on", async () => {
  const { notary, token, receipts } = await testNotary();
  const app = express().use(notarizeNode(notary));
  app.get("/deny", () => Promise.reject(new Denied("too much", "over-limit")));
  app.get("/throw", () => Promise.reject(new Error("broke")));
  const { url } = await listen(app.use(answerDenied));
  const call = (path: string) => fetch(url + path, { headers: { authorization: token } });
  expect(await (await call("/deny")).json()).toMatchObject({ status: 403, code: "over-limit" });
  expect((await call("/throw")).status).toBe(500);
  expect(await receipts()).toMatchObject([
    { status: "denied", fields: { "sello.reason": "over-limit" } },
    { status: "error" },
  ]);
});
