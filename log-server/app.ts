import { STATUS_CODES } from "node:http";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { type Context, Hono } from "hono";
import { accepts } from "hono/accepts";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { z } from "zod";
import { type LogApi, LogRefusal, type Refusal } from "../src/client/log-api.ts";
import { appendReplyJson, lookupPageJson } from "../src/client/wire.ts";
import { toText } from "../src/crypto/bytes.ts";
import { formatTimestamp, wholeSeconds } from "../src/receipt/timestamp.ts";
import { parseTilePath } from "../src/tlog/tile.ts";
import { readBatch, readCount, readEnvelope, readLookupQuery } from "./requests.ts";

const TEXT = { "content-type": "text/plain; charset=utf-8" };
const READABLE = { "access-control-allow-origin": "*", "x-content-type-options": "nosniff" };
const FRESH = { ...READABLE, "cache-control": "no-store" };
const IMMUTABLE = { ...READABLE, "cache-control": "public, max-age=604800, immutable" };
const compress = promisify(gzip);

export interface LogAppOptions {
  /** The log's canonical URL, under whose path it is served. */
  url: string;
  api: LogApi;
  /** Hears the cause of each failure that is the log's own, which a client is not told. */
  onProblem?: (problem: unknown) => void;
}

/** The log's HTTP API. It parses and serialises, and leaves every decision to `api`. */
export function logApp({ url, api, onProblem = console.error }: LogAppOptions): Hono {
  // The prefix is cut off here, because the router would read a `:` or a `*` in it as a pattern.
  const prefix = new URL(url).pathname.replace(/\/?$/, "/");
  const app = new Hono({
    getPath({ url: requested }) {
      const path = requested.slice(requested.indexOf("/", "https://".length)).split("?", 1)[0] as string;
      return path.startsWith(prefix) ? path.slice(prefix.length - 1) : "/";
    },
  });

  app.post("/entries", async (c) => {
    const envelope = await readEnvelope(c.req, url);
    const { results, proof } = await api.append([envelope]);
    const result = results[0] as (typeof results)[number];
    if (!("index" in result)) return problem(c, result);
    const entry = {
      logUrl: url,
      index: result.index,
      integratedTime: formatTimestamp(wholeSeconds(result.time)),
      envelope: toText(envelope, "base64url"),
      proof: proof && {
        checkpoint: proof.checkpoint,
        path: proof.hashes.map((hash) => toText(hash, "base64")),
        time: result.time,
      },
    };
    return c.json(entry, proof ? 200 : 202);
  });

  app.post("/entries/batch", async (c) => {
    const reply = await api.append(await readBatch(c.req));
    const isWaiting = !reply.proof && reply.results.some((result) => "index" in result);
    return c.json(z.encode(appendReplyJson, reply) as object, isWaiting ? 202 : 200);
  });

  app.get("/entries", async (c) =>
    c.json(z.encode(lookupPageJson, await api.lookup(readLookupQuery(c.req))) as object, 200, FRESH),
  );

  app.get("/checkpoint", async (c) => c.body(await api.checkpoint(), 200, { ...TEXT, ...FRESH }));

  app.get("/checkpoints", async (c) => {
    const index = readCount(c.req, "covering");
    const note = await api.checkpointCovering(index);
    if (note !== undefined) return c.body(note, 200, { ...TEXT, ...FRESH });
    return problem(c, {
      status: 404,
      code: "checkpoint-missing",
      message: `no witnessed checkpoint holds leaf ${index}`,
    });
  });

  app.get("/tile/*", async (c) => {
    const tile = parseTilePath(c.req.path.slice(1));
    const bytes = tile && ((await api.tile(tile)) as Uint8Array<ArrayBuffer> | undefined);
    if (!bytes) return problem(c, { status: 404, code: "tile-missing", message: "the log has no such tile" });
    const headers = { "content-type": "application/octet-stream", ...IMMUTABLE };
    if (tile.level !== "entries") return c.body(bytes, 200, headers);
    c.header("vary", "accept-encoding");
    if (accepts(c, { header: "Accept-Encoding", supports: ["gzip"], default: "identity" }) !== "gzip") {
      return c.body(bytes, 200, headers);
    }
    // Most of a leaf is ciphertext, on which a higher level is wasted.
    return c.body(await compress(bytes, { level: 1 }), 200, { ...headers, "content-encoding": "gzip" });
  });

  app.notFound((c) =>
    problem(c, {
      status: 404,
      code: "not-found",
      message: `the log ${url} has nothing here for this method`,
    }),
  );
  app.onError((thrown, c) => {
    if (thrown instanceof LogRefusal) {
      if (thrown.cause) onProblem(thrown.cause);
      return problem(c, thrown);
    }
    onProblem(thrown);
    return problem(c, {
      status: 500,
      code: "log-failed",
      message: "the log failed; sending the same again is safe",
    });
  });
  return app;
}

/** RFC 9457. */
function problem(c: Context, { status, code, message, retryAfterMs }: Refusal): Response {
  if (retryAfterMs !== undefined) c.header("retry-after", String(Math.ceil(retryAfterMs / 1000)));
  // The rest of the body was not read, and would be taken for the connection's next request.
  if (status === 413 || status === 415) c.header("connection", "close");
  const body = { type: "about:blank", title: STATUS_CODES[status], status, code, detail: message };
  return c.body(JSON.stringify(body), status as ContentfulStatusCode, {
    "content-type": "application/problem+json",
    ...FRESH,
  });
}
