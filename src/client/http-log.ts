import type { z } from "zod";
import { joinBytes, toHex } from "../crypto/bytes.ts";
import { expected } from "../error.ts";
import { hasErrorCode } from "../io/files.ts";
import { type BoundedRequest, type Reply, request } from "../io/request.ts";
import { MAX_BATCH_BYTES, MAX_LOOKUP_PAGE_BYTES, MAX_NOTE_BYTES } from "../limits.ts";
import { maxTileBytes, tilePath } from "../tlog/tile.ts";
import { type LogApi, LogRefusal, type PageRange, privateUnsupported } from "./log-api.ts";
import {
  appendReplyJson,
  crowdReplyJson,
  decodeReply,
  lookupPageJson,
  prefixPageJson,
  problemJson,
} from "./wire.ts";

/** Room for an error page in place of a small tile. */
const MAX_PROBLEM_BYTES = 64 * 1024;
const DROPPED = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];

/** A log over HTTP. It believes nothing and verifies nothing; its callers do that. */
export function httpLog({ endpoint }: { endpoint: string }): LogApi {
  async function ask(path: string, init: BoundedRequest): Promise<Uint8Array> {
    const send = (): Promise<Reply> => request(`${endpoint}/${path}`, init);
    // A server may close an idle connection just as a busy reader uses it again.
    const reply = await send().catch((thrown) => {
      if (init.method === undefined && DROPPED.some((code) => hasErrorCode(thrown.cause, code)))
        return send();
      throw thrown;
    });
    if (reply.status >= 300) throw refusalOf(reply, endpoint);
    return reply.body;
  }
  const note = async (path: string): Promise<string> =>
    new TextDecoder().decode(await ask(path, { maxBytes: MAX_NOTE_BYTES }));
  const json = async <T>(schema: z.ZodType<T>, path: string): Promise<T> =>
    decodeReply(schema, await ask(path, { maxBytes: MAX_LOOKUP_PAGE_BYTES }), endpoint);
  function unsupported(thrown: unknown): never {
    absent(thrown);
    throw privateUnsupported(endpoint);
  }

  return {
    checkpoint: () => note("checkpoint"),
    checkpointCovering: (index) => note(`checkpoints?covering=${index}`).catch(absent),
    tile: (tile) =>
      ask(tilePath(tile), { maxBytes: Math.max(maxTileBytes(tile), MAX_PROBLEM_BYTES) }).catch(absent),
    async append(envelopes, signal) {
      const headers = { "content-type": "application/cbor-seq" };
      const init = { method: "POST", headers, body: joinBytes(envelopes), maxBytes: MAX_BATCH_BYTES, signal };
      return decodeReply(appendReplyJson, await ask("entries/batch", init), endpoint);
    },
    lookup: ({ reference, ...range }) =>
      json(lookupPageJson, `entries?sello_token_ref=${toHex(reference)}${rangeQuery(range)}`),
    crowd: ({ prefix, among }) =>
      json(crowdReplyJson, `private/crowd?prefix=${prefix}&among=${among}`).catch(unsupported),
    lookupPrefix: ({ prefix, ...range }) =>
      json(prefixPageJson, `private/entries?prefix=${prefix}${rangeQuery(range)}`).catch(unsupported),
  };
}

function rangeQuery({ from, size }: PageRange): string {
  return (from ? `&from=${from}` : "") + (size ? `&size=${size}` : "");
}

function absent(thrown: unknown): undefined {
  if (thrown instanceof LogRefusal && thrown.status === 404) return undefined;
  throw thrown;
}

function refusalOf({ status, headers, body }: Reply, endpoint: string): LogRefusal {
  const retryAfterMs = parseRetryAfter(headers.get("retry-after") ?? "");
  try {
    const { code, detail } = decodeReply(problemJson, body, endpoint);
    return new LogRefusal({
      status,
      code,
      message: `${endpoint} answered ${status}: ${detail.slice(0, 500)}`,
      retryAfterMs,
    });
  } catch (thrown) {
    expected(thrown);
    return new LogRefusal({
      status,
      code: "http-error",
      message: `${endpoint} answered ${status}`,
      retryAfterMs,
    });
  }
}

/** Seconds, or a date. */
function parseRetryAfter(header: string): number | undefined {
  const delay = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return delay >= 0 ? delay : undefined;
}
