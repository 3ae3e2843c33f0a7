import type { HonoRequest } from "hono";
import {
  type CrowdQuery,
  LogRefusal,
  type LookupQuery,
  type PageRange,
  type PrefixQuery,
} from "../src/client/log-api.ts";
import { fromText } from "../src/crypto/bytes.ts";
import { expected } from "../src/error.ts";
import { MAX_BATCH_BYTES, MAX_BATCH_ENVELOPES, MAX_ENVELOPE_BYTES, MAX_HIDE_AMONG } from "../src/limits.ts";
import { splitCborSequence } from "../src/receipt/cbor.ts";
import { parseDecimal } from "../src/tlog/checkpoint.ts";
import type { ReadBody } from "./capacity.ts";
import { batchTooLarge, malformed } from "./refusals.ts";

/** Room for an envelope in base64url, and for the fields around it. */
const MAX_JSON_BYTES = 2 * MAX_ENVELOPE_BYTES;

/** One envelope: raw, or in the JSON of the reference implementation, whose `integratedTime` is ignored. */
export async function readEnvelope(
  request: HonoRequest,
  readBody: ReadBody,
  url: string,
): Promise<Uint8Array> {
  const isRaw = requireType(request, ["application/cose", "application/json"]) === "application/cose";
  const body = await readBody(isRaw ? MAX_ENVELOPE_BYTES : MAX_JSON_BYTES);
  if (!body) {
    const message = `an envelope has at most ${MAX_ENVELOPE_BYTES} bytes`;
    throw new LogRefusal({ status: 413, code: "envelope-too-large", message });
  }
  if (isRaw) return body;

  let json: { logUrl?: unknown; envelope?: unknown } | null;
  try {
    json = JSON.parse(new TextDecoder().decode(body));
  } catch {
    throw malformed("the body is not JSON");
  }
  const envelope =
    typeof json?.envelope === "string" && fromText(json.envelope.replace(/==?$/, ""), "base64url");
  if (!envelope) throw malformed('the body needs an "envelope" in base64url');
  if ((json?.logUrl ?? url) === url) return envelope;
  throw new LogRefusal({
    status: 400,
    code: "log-url-mismatch",
    message: `"logUrl" is not this log, ${url}`,
  });
}

export async function readBatch(request: HonoRequest, readBody: ReadBody): Promise<Uint8Array[]> {
  requireType(request, ["application/cbor-seq"]);
  const body = await readBody(MAX_BATCH_BYTES);
  if (!body) throw batchTooLarge();
  const envelopes: Uint8Array[] = [];
  try {
    for (const envelope of splitCborSequence(body)) if (envelopes.push(envelope) > MAX_BATCH_ENVELOPES) break;
  } catch (thrown) {
    const { code, message } = expected(thrown);
    throw new LogRefusal({ status: 400, code, message });
  }
  if (envelopes.length > MAX_BATCH_ENVELOPES) throw batchTooLarge();
  return envelopes;
}

export function readLookupQuery(request: HonoRequest): LookupQuery {
  const reference = fromText(request.query("sello_token_ref")?.toLowerCase() ?? "", "hex");
  if (reference?.length !== 32) throw malformed("sello_token_ref must be 64 hex digits");
  return { reference, ...readRange(request) };
}

export function readPrefixQuery(request: HonoRequest): PrefixQuery {
  return { prefix: readPrefix(request), ...readRange(request) };
}

export function readCrowdQuery(request: HonoRequest): CrowdQuery {
  const among = readCount(request, "among");
  if (among < 1 || among > MAX_HIDE_AMONG) throw malformed(`among must be from 1 to ${MAX_HIDE_AMONG}`);
  return { prefix: readPrefix(request), among };
}

function readPrefix(request: HonoRequest): string {
  const prefix = request.query("prefix");
  if (prefix !== undefined && /^[01]*$/.test(prefix)) return prefix;
  throw malformed('prefix must be given as bits, such as "0110", or be empty');
}

function readRange(request: HonoRequest): PageRange {
  const optional = (name: string): number | undefined =>
    request.query(name) === undefined ? undefined : readCount(request, name);
  return { from: optional("from"), size: optional("size") };
}

export function readCount(request: HonoRequest, name: string): number {
  const count = parseDecimal(request.query(name) ?? "");
  if (count === undefined) throw malformed(`${name} must be a whole number, with no sign or leading zero`);
  return count;
}

function requireType(request: HonoRequest, types: readonly string[]): string {
  const type = request.header("content-type")?.split(";", 1)[0]?.trim().toLowerCase();
  if (type && types.includes(type)) return type;
  const message = `send this with a Content-Type of ${types.join(" or ")}`;
  throw new LogRefusal({ status: 415, code: "content-type-unsupported", message });
}
