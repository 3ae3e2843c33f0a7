import { messageOf, SelloError } from "../error.ts";
import { requireSafeEndpoint } from "../tlog/endpoint.ts";
import { readBounded } from "./bounded.ts";

const DEFAULT_TIMEOUT_MS = 30_000;

export interface BoundedRequest extends Pick<RequestInit, "method" | "headers" | "body" | "signal"> {
  /** The most that the reply may hold, after decompression. */
  maxBytes: number;
  /** For the whole exchange, the reply's body included. */
  timeoutMs?: number;
}

export interface Reply {
  status: number;
  headers: Headers;
  body: Uint8Array<ArrayBuffer>;
}

/**
 * The one way in which this package asks another host for something: bounded in
 * size and time, never in the clear beyond loopback, and following no redirect.
 */
export async function request(
  url: string,
  { maxBytes, timeoutMs = DEFAULT_TIMEOUT_MS, signal, ...init }: BoundedRequest,
): Promise<Reply> {
  const { origin, pathname } = requireSafeEndpoint(url);
  const abort = new AbortController();
  const timer = setTimeout(
    () => abort.abort(new Error(`no full answer in ${timeoutMs / 1000} s`)),
    timeoutMs,
  );
  const cancel = (): void => abort.abort(signal?.reason);
  signal?.addEventListener("abort", cancel);
  try {
    signal?.throwIfAborted();
    const response = await fetch(url, { ...init, redirect: "manual", signal: abort.signal });
    const body = response.body ? await readBounded(response.body, maxBytes) : new Uint8Array();
    if (body) return { status: response.status, headers: response.headers, body };
  } catch (thrown) {
    // fetch says only "fetch failed", and keeps the reason in `cause`.
    const cause = (thrown as Error).cause ?? thrown;
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    throw new SelloError("unreachable", `cannot reach ${origin}${pathname}: ${reason}`, { cause });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", cancel);
  }
  throw new SelloError("reply-too-large", `${origin}${pathname} sent more than ${maxBytes} bytes`);
}

export function isUrl(location: string): boolean {
  return /^https?:\/\//i.test(location);
}
