import { setTimeout } from "node:timers/promises";
import { AwsV4Signer } from "aws4fetch";
import { toHex } from "../../src/crypto/bytes.ts";
import { sha256 } from "../../src/crypto/primitives.ts";
import { expected, SelloError } from "../../src/error.ts";
import { type Reply, request } from "../../src/io/request.ts";
import { MAX_NOTE_BYTES } from "../../src/limits.ts";
import { requireSafeEndpoint } from "../../src/tlog/endpoint.ts";
import { type Destination, type ExportFile, isSame, MAX_ERROR_BYTES } from "./place.ts";

const ATTEMPTS = 6;
const FIRST_RETRY_MS = 100;
/** A folder of partial tiles has at most 255 keys, so one page lists it. */
const MAX_LIST_BYTES = 1024 * 1024;

/** Nothing is looked up or assumed: no profile, no metadata service, no default endpoint. */
interface S3Settings {
  endpoint: string;
  region: string;
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

interface Call extends Partial<Omit<ExportFile, "path">> {
  maxBytes?: number;
  /** The statuses other than 2xx that are an answer and not a failure. */
  allow?: number[];
}

/** @param location `s3://bucket` or `s3://bucket/prefix`. */
export function s3Destination(location: string, { endpoint, ...credentials }: S3Settings): Destination {
  const [, bucket, folder = ""] = /^s3:\/\/([\w.-]+)((?:\/[\w=-][\w.=-]*)*)\/?$/i.exec(location) ?? [];
  if (!bucket) {
    const form = "s3://BUCKET/PREFIX, in letters, digits and . _ - =";
    throw new SelloError("usage", `${location} is not of the form ${form}`);
  }
  const bucketUrl = `${requireSafeEndpoint(endpoint).href.replace(/\/$/, "")}/${bucket}`;
  const cache = new Map<string, ArrayBuffer>();
  const urlOf = (path: string): string => `${bucketUrl}${folder}/${path}`;

  async function attempt(method: string, url: string, call: Call): Promise<Reply> {
    const { bytes, maxBytes = 0, allow = [] } = call;
    // With the hash signed, the server refuses a body that was damaged on its way.
    const headers = { ...call.headers, "x-amz-content-sha256": toHex(sha256(bytes ?? new Uint8Array())) };
    const signed = await new AwsV4Signer({
      ...credentials,
      service: "s3",
      cache,
      method,
      url,
      headers,
    }).sign();
    // A compressed reply has a weak ETag, which If-Match never matches. Unsigned, since proxies rewrite it.
    signed.headers.set("accept-encoding", "identity");
    const reply = await request(url, {
      method,
      headers: signed.headers,
      body: bytes,
      maxBytes: Math.max(maxBytes, MAX_ERROR_BYTES),
    });
    const { status } = reply;
    if (status < 300) return reply;
    const code = /<Code>(\w{1,64})</.exec(new TextDecoder().decode(reply.body))?.[1] ?? "";
    if (allow.includes(status) && code !== "NoSuchBucket") return reply;
    const answer = `${method} ${url} answered ${status} ${code}`.trim();
    if (status === 501)
      throw new SelloError("s3-refused", `${answer}; the server must support If-Match and If-None-Match`);
    if (status >= 500 || [408, 409, 429].includes(status) || code === "RequestTimeout")
      throw new SelloError("unreachable", answer);
    throw new SelloError("s3-refused", `${answer}; check the bucket, the region and the credentials`);
  }

  async function send(method: string, url: string, call: Call = {}): Promise<Reply> {
    for (let failures = 0; ; failures++) {
      try {
        return await attempt(method, url, call);
      } catch (thrown) {
        if (expected(thrown).code !== "unreachable" || failures + 1 === ATTEMPTS) throw thrown;
        await setTimeout(FIRST_RETRY_MS * 2 ** failures * (0.5 + Math.random() / 2));
      }
    }
  }

  async function get(path: string, maxBytes: number): Promise<Reply | undefined> {
    const reply = await send("GET", urlOf(path), { maxBytes, allow: [404] });
    return reply.status === 404 ? undefined : reply;
  }

  return {
    name: location,
    read: async (path, maxBytes) => (await get(path, maxBytes))?.body,
    async write(file) {
      await send("PUT", urlOf(file.path), file);
    },
    async swap({ path, bytes, headers }, previous) {
      const held = await get(path, MAX_NOTE_BYTES);
      if (!isSame(held?.body, previous)) return false;
      const condition = held ? ["if-match", held.headers.get("etag")] : ["if-none-match", "*"];
      // If-Match on an object that has been deleted meanwhile gets a 404.
      const call = { bytes, headers: { ...headers, ...Object.fromEntries([condition]) }, allow: [404, 412] };
      if ((await send("PUT", urlOf(path), call)).status < 300) return true;
      // A first attempt may have landed without its answer.
      return isSame((await get(path, MAX_NOTE_BYTES))?.body, bytes);
    },
    async removePartials(path) {
      const query = new URLSearchParams({ "list-type": "2", prefix: `${folder}/${path}/`.slice(1) });
      const { body } = await send("GET", `${bucketUrl}?${query}`, { maxBytes: MAX_LIST_BYTES });
      for (const [, width] of new TextDecoder().decode(body).matchAll(/\.p\/(\d+)<\/Key>/g)) {
        await send("DELETE", urlOf(`${path}/${width}`), { allow: [404] });
      }
    },
  };
}
