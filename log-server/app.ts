import { STATUS_CODES } from "node:http";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono, type HonoRequest } from "hono";
import { accepts } from "hono/accepts";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { z } from "zod";
import { type AppendReply, type LogApi, LogRefusal, type Refusal } from "../src/client/log-api.ts";
import { appendReplyJson, crowdReplyJson, lookupPageJson, prefixPageJson } from "../src/client/wire.ts";
import { SelloError } from "../src/error.ts";
import { parseTilePath } from "../src/tlog/tile.ts";
import { type Capacity, createCapacity } from "./capacity.ts";
import { BINARY, FRESH, IMMUTABLE, JSON_TYPE, TEXT } from "./content-headers.ts";
import { entryJson } from "./entry-json.ts";
import type { Traffic } from "./metrics.ts";
import { tryLater } from "./refusals.ts";
import {
  readBatch,
  readCount,
  readCrowdQuery,
  readEnvelope,
  readLookupQuery,
  readPrefixQuery,
} from "./requests.ts";

const READABLE = { "access-control-allow-origin": "*", "x-content-type-options": "nosniff" };
const NOTE = { ...TEXT, ...READABLE, ...FRESH };
const compress = promisify(gzip);

interface LogAppOptions {
  /** The log's canonical URL, under whose path it is served. */
  url: string;
  api: LogApi;
  /** Hears the cause of each failure that is the log's own, which a client is not told. */
  onProblem?: (problem: unknown) => void;
  capacity?: Capacity;
  traffic?: Traffic;
}

/** The log's HTTP API. It parses and serialises, and leaves every decision to `api`. It is served by `listen`. */
export function logApp(options: LogAppOptions): Hono {
  const { url, api, onProblem = console.error, capacity = createCapacity(), traffic } = options;
  // The prefix is cut off here, because the router would read a `:` or a `*` in it as a pattern.
  const prefix = new URL(url).pathname.replace(/\/?$/, "/");
  const app = new Hono({
    getPath({ url: requested }) {
      const path = requested.slice(requested.indexOf("/", "https://".length)).split("?", 1)[0] as string;
      return path.startsWith(prefix) ? path.slice(prefix.length - 1) : "/";
    },
  });

  const writeEntry = entryJson(url);

  async function append(envelopes: Uint8Array[]): Promise<AppendReply> {
    const start = performance.now();
    const reply = await api.append(envelopes);
    traffic?.appended(reply, (performance.now() - start) / 1000);
    return reply;
  }

  function refuse(c: Context, refusal: Refusal): Response {
    traffic?.refused(refusal.code);
    return problem(c, refusal);
  }

  app.post("/entries", async (c) => {
    const { envelope, results, proof } = await capacity.upload(node(c).incoming, async (readBody) => {
      const envelope = await readEnvelope(c.req, readBody, url);
      return { envelope, ...(await append([envelope])) };
    });
    const result = results[0] as (typeof results)[number];
    if (!("index" in result)) return problem(c, result);
    return new Response(writeEntry(envelope, result, proof), {
      status: proof ? 200 : 202,
      headers: JSON_TYPE,
    });
  });

  app.post("/entries/batch", async (c) => {
    const reply = await capacity.upload(node(c).incoming, async (readBody) =>
      append(await readBatch(c.req, readBody)),
    );
    const isWaiting = !reply.proof && reply.results.some((result) => "index" in result);
    return c.json(z.encode(appendReplyJson, reply) as object, isWaiting ? 202 : 200);
  });

  function serveLookup<Query, Reply>(
    path: string,
    readQuery: (request: HonoRequest) => Query,
    answer: ((query: Query) => Promise<Reply>) | undefined,
    schema: z.ZodType<Reply>,
  ): void {
    if (!answer) return;
    app.get(path, async (c) => {
      const query = readQuery(c.req);
      const body = await capacity.download("lookup", node(c).outgoing, async () =>
        JSON.stringify(z.encode(schema, await answer(query))),
      );
      return c.body(body, 200, { ...JSON_TYPE, ...READABLE, ...FRESH });
    });
  }
  serveLookup("/entries", readLookupQuery, (query) => api.lookup(query), lookupPageJson);
  serveLookup("/private/crowd", readCrowdQuery, api.crowd?.bind(api), crowdReplyJson);
  serveLookup("/private/entries", readPrefixQuery, api.lookupPrefix?.bind(api), prefixPageJson);

  app.get("/checkpoint", async (c) =>
    c.body(await capacity.download("checkpoint", node(c).outgoing, () => api.checkpoint()), 200, NOTE),
  );

  app.get("/checkpoints", async (c) => {
    const index = readCount(c.req, "covering");
    const note = await capacity.download(
      "checkpoint",
      node(c).outgoing,
      async () =>
        (await api.checkpointCovering(index)) ??
        missing("checkpoint-missing", `no witnessed checkpoint holds leaf ${index}`),
    );
    return c.body(note, 200, NOTE);
  });

  app.get("/tile/*", async (c) => {
    const tile = parseTilePath(c.req.path.slice(1));
    const isBundle = tile?.level === "entries";
    const isGzipped =
      isBundle &&
      accepts(c, { header: "Accept-Encoding", supports: ["gzip"], default: "identity" }) === "gzip";
    const body = await capacity.download("tile", node(c).outgoing, async () => {
      const bytes = (tile && (await api.tile(tile))) ?? missing("tile-missing", "the log has no such tile");
      // Most of a leaf is ciphertext, on which a higher level is wasted.
      return isGzipped ? compress(bytes, { level: 1 }) : (bytes as Uint8Array<ArrayBuffer>);
    });
    if (isBundle) c.header("vary", "accept-encoding");
    if (isGzipped) c.header("content-encoding", "gzip");
    return c.body(body, 200, { ...BINARY, ...READABLE, ...IMMUTABLE });
  });

  app.notFound((c) =>
    refuse(c, {
      status: 404,
      code: "not-found",
      message: `the log ${url} has nothing here for this method; its API is under ${prefix}, which its address in a policy must include`,
    }),
  );
  app.onError((thrown, c) => {
    if (thrown instanceof LogRefusal) {
      if (thrown.cause) onProblem(thrown.cause);
      return refuse(c, thrown);
    }
    onProblem(thrown);
    if (thrown instanceof SelloError && thrown.code === "store-unavailable")
      return refuse(c, tryLater(thrown.code, "the log cannot use its store"));
    return refuse(c, {
      status: 500,
      code: "log-failed",
      message: "the log failed; sending the same again is safe",
    });
  });
  return app;
}

function node(c: Context): HttpBindings {
  return c.env;
}

function missing(code: string, message: string): never {
  throw new LogRefusal({ status: 404, code, message });
}

/** RFC 9457. */
function problem(c: Context, { status, code, message, retryAfterMs }: Refusal): Response {
  if (retryAfterMs !== undefined) c.header("retry-after", String(Math.ceil(retryAfterMs / 1000)));
  // The rest of the body was not read, and would be taken for the connection's next request.
  if (status === 413 || status === 415 || code === "upload-too-slow") c.header("connection", "close");
  const body = { type: "about:blank", title: STATUS_CODES[status], status, code, detail: message };
  return c.body(JSON.stringify(body), status as ContentfulStatusCode, {
    "content-type": "application/problem+json",
    ...READABLE,
    ...FRESH,
  });
}
