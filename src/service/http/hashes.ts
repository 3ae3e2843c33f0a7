import { createHash, type Hash } from "node:crypto";

/** A whole body, or its pieces in order. */
export type Body = string | Uint8Array | Iterable<Uint8Array> | AsyncIterable<Uint8Array> | null;

/** The path and query of a URL, spelled as they were. Resolving `..` could name a route that did not run. */
export function targetOf(url: string): string {
  if (url.startsWith("/")) return url;
  return url.replace(/^[a-z]+:\/\/[^/?#]*\/?/i, "/");
}

/** What precedes the body in the input hash. Neither a method nor a target can hold a space or a line feed. */
export function requestLine(method: string, target: string): string {
  return `${method} ${target}\n`;
}

/** The input hash, ready for the body. */
export function startRequestHash(method: string, target: string): Hash {
  return createHash("sha256").update(requestLine(method, target));
}

/** The output hash, ready for the body. */
export function startResponseHash(status: number): Hash {
  return createHash("sha256").update(`${status}\n`);
}

/**
 * The input hash in the receipt for this request: SHA-256 of `METHOD /path?query`, a line feed, and the body.
 *
 * @example
 * await hashRequest({ method: "POST", url: "https://shop.example/refunds?dry=1", body: '{"order":7}' });
 */
export function hashRequest(request: {
  method: string;
  url: string | URL;
  body?: Body;
}): Promise<Uint8Array> {
  const target = targetOf(String(request.url).replace(/#.*/, ""));
  return digest(startRequestHash(request.method.toUpperCase(), target), request.body);
}

/**
 * The output hash in the receipt for this response: SHA-256 of the status, a line feed, and the body.
 *
 * @example
 * await hashResponse(await fetch(url, init));
 */
export function hashResponse(response: { status: number; body?: Body }): Promise<Uint8Array> {
  return digest(startResponseHash(response.status), response.body);
}

async function digest(hash: Hash, body: Body | undefined): Promise<Uint8Array> {
  if (typeof body === "string" || body instanceof Uint8Array) hash.update(body);
  else for await (const chunk of body ?? []) hash.update(chunk);
  return new Uint8Array(hash.digest());
}
