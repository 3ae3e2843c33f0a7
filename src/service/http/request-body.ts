import type { IncomingMessage } from "node:http";
import { SelloError } from "../../error.ts";
import { startRequestHash } from "./hashes.ts";
import type { RequestHead } from "./request.ts";

/** How long the rest of a request may take to arrive, once the handler has answered. */
const REST_OF_REQUEST_MS = 2000;

/** A request body that is hashed as it passes. */
export interface RequestBody {
  /** Takes in what is left, for a short while. After this the handler gets no byte that the hash lacks. */
  seal(): Promise<{ inputHash: Uint8Array; partialBytes: number | undefined }>;
  /** Says that no more will come. */
  abort(): void;
}

function meter({ method, target }: RequestHead, discardRest: () => void) {
  const hash = startRequestHash(method, target);
  let bytes = 0;
  let state: "open" | "whole" | "aborted" = "open";
  let sealed = false;
  let wake: (() => void) | undefined;
  const stop = (as: typeof state): void => {
    if (state === "open") state = as;
    wake?.();
  };
  const body: RequestBody = {
    abort: () => stop("aborted"),
    async seal() {
      if (state === "open") {
        const timer = setTimeout(body.abort, REST_OF_REQUEST_MS);
        await new Promise<void>((resolve) => {
          wake = resolve;
          discardRest();
        });
        clearTimeout(timer);
      }
      sealed = true;
      return { inputHash: hash.digest(), partialBytes: state === "whole" ? undefined : bytes };
    },
  };
  /** Takes a chunk, or null for the end. False means that it came too late for the receipt. */
  const take = (chunk: Uint8Array | null): boolean => {
    if (chunk === null) stop("whole");
    else if (sealed) return false;
    else {
      hash.update(chunk);
      bytes += chunk.length;
    }
    return true;
  };
  return { body, take };
}

const tooLate = (): SelloError =>
  new SelloError("request-after-receipt", "the receipt is already written; read the body before answering");

/** For a request that has no body. */
export function noBody(head: RequestHead): RequestBody {
  const { body, take } = meter(head, () => {});
  take(null);
  return body;
}

/** Whether every byte of the body is still to be had from the stream. */
export function isUnread(req: IncomingMessage): boolean {
  return !req.readableDidRead && req.readableEncoding === null;
}

/** Hashes each chunk where the parser hands it over, so the stream's mode and back-pressure stay the handler's. */
export function tapNodeBody(head: RequestHead, req: IncomingMessage): RequestBody {
  const hasReader = (): boolean => req.listenerCount("data") + req.listenerCount("readable") > 0;
  const { body, take } = meter(head, () => hasReader() || req.resume());
  for (const chunk of (req as unknown as { readableBuffer: Iterable<Uint8Array> }).readableBuffer)
    take(chunk);
  if (req.complete) take(null);
  const push = req.push;
  req.push = (chunk: Uint8Array | null) => {
    if (take(chunk) || !hasReader()) return push.call(req, chunk);
    req.destroy(tooLate());
    return false;
  };
  return body;
}

/** Gives the request that the handler must be shown in place of this one. Nothing is read until it asks. */
export function tapWebBody(head: RequestHead, request: Request): { body: RequestBody; request: Request } {
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  let cancelled = false;
  const read = async (): Promise<Uint8Array | null> => {
    reader ??= request.body?.getReader();
    const step = await reader?.read().catch((error) => {
      body.abort();
      throw error;
    });
    const chunk = step?.value ?? null;
    if (!take(chunk)) throw tooLate();
    return chunk;
  };
  const discard = async (): Promise<void> => {
    while (await read()) await new Promise(setImmediate);
  };
  let discarding = false;
  const { body, take } = meter(head, () => {
    discarding = cancelled || !stream.locked;
    if (discarding) discard().catch(body.abort);
  });
  const stream = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        if (discarding) throw tooLate();
        const chunk = await read();
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
      cancel() {
        cancelled = true;
      },
    },
    { highWaterMark: 0 },
  );
  const { url, method, headers, signal } = request;
  const init = { method, headers, signal, body: stream, duplex: "half" };
  return { body, request: new Request(url, init) };
}
