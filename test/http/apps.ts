import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { gzipSync } from "node:zlib";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { expect, vi } from "vitest";
import { Denied, type Notary } from "../../src/index.ts";
import { callOf, type HttpOptions, notarizeHono, notarizeNode } from "../../src/service/http/index.ts";
import { testNotary } from "../support/notaries.ts";
import { latch, listen, withDisk } from "./serving.ts";

export const FORMS = ["Express", "Hono on Node", "Hono on Web streams"] as const;
export const BLOCK = Buffer.alloc(64 * 1024, "sello");
export const ZIPPED = gzipSync("zipped");

const newState = () => ({ ran: 0, produced: 0, lateBytes: 0, lateFailed: false, gate: latch() });
type State = ReturnType<typeof newState>;

export function* blocks(count: number, state = { produced: 0 }) {
  for (state.produced = 0; state.produced < count; state.produced++) yield BLOCK;
}

async function* steps({ gate }: State, fail: boolean) {
  yield Buffer.from("data: one\n\n");
  await gate.opened;
  if (fail) throw new Error("the source broke");
  yield Buffer.from("data: two\n\n");
}

async function count(body: AsyncIterable<Uint8Array>, each = (_: number) => {}) {
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    each(bytes);
  }
  return String(bytes);
}

function readLate(body: AsyncIterable<Uint8Array>, state: State) {
  count(body, (lateBytes) => Object.assign(state, { lateBytes })).catch(() => {
    state.lateFailed = true;
  });
}

function expressApp(notary: Notary, options: HttpOptions<object>, state: State) {
  const app = express();
  app.use("/parsed-first", express.json());
  app.use("/delayed", (_req, _res, next) => void setTimeout(next, 30));
  app.use("/cors", (req, res, next) => {
    res.setHeader("access-control-allow-origin", "*");
    if (req.method === "OPTIONS") res.sendStatus(204);
    else next();
  });
  app.use("/twice", notarizeNode(notary));
  app.use(notarizeNode(notary, options));
  app.use((_req, _res, next) => {
    state.ran++;
    next();
  });
  app.post(["/json", "/parsed-first", "/delayed", "/cors"], express.json(), (req, res) => {
    callOf(req).fields.order = req.body.order;
    res.status(201).json({ got: req.body });
  });
  app.all("/status/:code", (req, res) => res.status(Number(req.params.code)).send("text"));
  app.get("/throw", () => Promise.reject(new Error("broke")));
  app.get("/deny", () => Promise.reject(new Denied("no", "over-limit")));
  app.get("/zipped", (_req, res) => res.set("content-encoding", "gzip").send(ZIPPED));
  app.get("/flushed-empty", (_req, res) => {
    res.writeHead(200, { "content-length": 0 }).flushHeaders();
    res.end();
  });
  app.all("/slow", (_req, res) => state.gate.opened.then(() => res.send("done")));
  app.get("/events", (req, res) => {
    if (req.query.length) res.setHeader("content-length", 22);
    pipeline(steps(state, "fail" in req.query), res).catch(() => {});
  });
  app.post("/upload", (req, res) => state.gate.opened.then(async () => res.send(await count(req))));
  app.post("/late", (req, res) => {
    res.status(202).send("accepted");
    readLate(req, state);
  });
  app.get("/download/:count", (req, res) =>
    pipeline(Readable.from(blocks(Number(req.params.count), state)), res),
  );
  return app;
}

function honoApp(notary: Notary, options: HttpOptions<object>, state: State) {
  const streamOf = (source: unknown) =>
    (ReadableStream as never as { from(s: unknown): ReadableStream }).from(source);
  const app = new Hono().onError((_, c) => c.text("failed", 500));
  app.use("/parsed-first", (c, next) => c.req.json().then(next));
  app.use("/delayed", (_, next) => new Promise((resolve) => setTimeout(resolve, 30)).then(next));
  app.use("/cors", cors());
  app.use("/twice", notarizeHono(notary));
  app.use(notarizeHono(notary, options));
  app.use((_, next) => {
    state.ran++;
    return next();
  });
  app.on("POST", ["/json", "/parsed-first", "/delayed", "/cors"], async (c) => {
    const got = await c.req.json();
    callOf(c).fields.order = got.order;
    return c.json({ got }, 201);
  });
  app.all("/status/:code", (c) => {
    const status = Number(c.req.param("code"));
    return new Response(status === 204 || status === 304 ? null : "text", { status });
  });
  app.get("/throw", () => Promise.reject(new Error("broke")));
  app.get("/deny", () => Promise.reject(new Denied("no", "over-limit")));
  app.get("/zipped", (c) => c.body(ZIPPED, 200, { "content-encoding": "gzip" }));
  app.get("/flushed-empty", (c) => c.body(new ReadableStream(), 200, { "content-length": "0" }));
  app.all("/slow", (c) => state.gate.opened.then(() => c.text("done")));
  app.get("/events", (c) => {
    if (c.req.query("length")) c.header("content-length", "22");
    return c.body(streamOf(steps(state, "fail" in c.req.query())));
  });
  app.post("/upload", (c) =>
    state.gate.opened.then(async () => c.text(await count(c.req.raw.body as never))),
  );
  app.post("/late", (c) => {
    readLate(c.req.raw.body as never, state);
    return c.text("accepted", 202);
  });
  app.get("/download/:count", (c) => c.body(streamOf(blocks(Number(c.req.param("count")), state))));
  return app;
}

/** The same routes on each server, behind the middleware and a real notary. */
export async function start(form: (typeof FORMS)[number], options: HttpOptions<object> = {}) {
  const service = await testNotary();
  const { disk, slowed } = withDisk(service.notary);
  const state = newState();
  const hono = honoApp(slowed, options, state);
  const server = await listen(
    form === "Express"
      ? expressApp(slowed, options, state)
      : getRequestListener((request, env) => hono.fetch(request, form === "Hono on Node" ? env : undefined)),
  );
  const authorization = `Bearer ${service.token}`;
  return {
    ...service,
    ...server,
    disk,
    state,
    call: (path: string, init: RequestInit = {}) =>
      fetch(server.url + path, {
        ...init,
        headers: { authorization, "content-type": "application/json", ...init.headers },
      }),
    head: (line: string, ...more: string[]) =>
      [`${line} HTTP/1.1`, "Host: localhost", `Authorization: ${authorization}`, ...more, "\r\n"].join(
        "\r\n",
      ),
    /** The receipts, once there are this many. */
    async settled(length = 1) {
      await vi.waitFor(
        () => {
          expect(disk.waiting).toBeGreaterThanOrEqual(length);
          expect(service.notary.status().running).toBe(0);
        },
        { timeout: 30_000, interval: 10 },
      );
      return service.receipts();
    },
  };
}

/** The documented rule, written out apart from the code under test. */
export const sha = (...parts: (string | Uint8Array)[]) =>
  parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest("hex");
