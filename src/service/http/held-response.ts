import type { OutgoingHttpHeader, ServerResponse } from "node:http";
import type { ReceiptId } from "../notary.ts";
import { type Answer, answerOrThrow } from "./answer.ts";
import { outlivesResponse, receiptHeader } from "./exchange.ts";
import { meterResponse, type ResponseBody } from "./response-body.ts";

type Method = (...args: unknown[]) => unknown;
type Methods = Record<
  "write" | "end" | "writeHead" | "flushHeaders" | "setHeader" | "appendHeader" | "removeHeader",
  Method
>;

interface HeldResponse {
  /** Undefined until the handler has fixed the response's head. */
  body(): ResponseBody | undefined;
  /** Stops hashing, for a response that can no longer be sent. */
  abandon(): void;
}

/**
 * Lets a response stream as usual, but keeps back whatever would complete it until `record` resolves.
 * To the handler it looks sent as soon as it would have been: its head is frozen, and it can end only once.
 */
export function holdResponse(
  res: ServerResponse,
  record: (body: ResponseBody) => Promise<ReceiptId | undefined>,
): HeldResponse {
  makeCheapToExtend(res);
  const methods = res as unknown as Methods;
  const { write, end, writeHead, flushHeaders } = methods;
  let body: ResponseBody | undefined;
  let ended = false;
  let abandoned = false;
  /** Node and outer middleware set headers while they send, and must find the response as it really is. */
  let sending = false;
  let headSent = false;
  let released = false;

  const fixHead = (): ResponseBody =>
    (body ??= meterResponse(res.req.method as string, res.statusCode, (name) => res.getHeader(name)));
  const real = (flag: string): boolean => Reflect.get(Object.getPrototypeOf(res), flag, res);
  const frozen = (): boolean => body !== undefined && !sending;

  function send<T>(act: () => T): T {
    sending = true;
    try {
      res.statusCode = fixHead().status;
      return act();
    } finally {
      sending = released;
      headSent = true;
    }
  }

  function release(rest: Uint8Array, receipt: ReceiptId | undefined): void {
    if (receipt && !headSent) res.setHeader(...receiptHeader(receipt));
    end.call(res, rest.length > 0 ? rest : undefined);
  }

  function replace(answer: Answer): void {
    if (headSent) return void res.destroy();
    resetHead(res, answer);
    end.call(res, answer.body);
  }

  for (const name of ["setHeader", "appendHeader", "removeHeader"] as const) {
    const original = methods[name];
    methods[name] = (...args) => (frozen() ? refuseHeaders() : original.apply(res, args));
  }
  Object.defineProperties(res, {
    headersSent: {
      configurable: true,
      get: () => frozen() || real("headersSent"),
    },
    writableEnded: { configurable: true, get: () => (ended && !sending) || real("writableEnded") },
  });

  methods.writeHead = (...args) => {
    if (sending) return writeHead.apply(res, args);
    // Middleware that looks at Node's private state takes the head for unwritten, and asks for it again.
    if (body) return args.length === 1 && args[0] === body.status ? res : refuseHeaders();
    const [status, message, headers = message] = args;
    res.statusCode = Number(status);
    if (typeof message === "string") res.statusMessage = message;
    if (typeof headers === "object" && headers) setHeaders(res, headers);
    fixHead();
    return res;
  };

  methods.flushHeaders = () => {
    if (!fixHead().empty && !ended) send(() => flushHeaders.call(res));
  };

  methods.write = (...args) => {
    if (sending) return write.apply(res, args);
    const callback = args.find((arg) => typeof arg === "function") as Method | undefined;
    if (ended || abandoned) {
      if (callback) process.nextTick(callback, new Error("the response is over"));
      return false;
    }
    const chunk = bytesOf(args);
    const now = fixHead().pass(chunk);
    if (!fixHead().empty) return send(() => write.call(res, now, undefined, callback));
    if (callback) process.nextTick(callback);
    return true;
  };

  methods.end = (...args) => {
    if (sending) return end.apply(res, args);
    const callback = args.find((arg) => typeof arg === "function") as Method | undefined;
    const chunk = args[0] && args[0] !== callback ? bytesOf(args) : undefined;
    if (callback) res.once("finish", callback);
    if (ended || abandoned) return res;
    ended = true;
    const rest = fixHead().last(chunk);
    record(fixHead())
      .finally(() => {
        released = true;
      })
      .then(
        (receipt) => send(() => release(rest, receipt)),
        (thrown) => send(() => replace(answerOrThrow(thrown))),
      )
      .catch((error) => res.destroy(error));
    return res;
  };

  return {
    body: () => body,
    abandon() {
      abandoned = true;
    },
  };
}

/**
 * Express gives each response a hidden class of its own, which V8 copies for every property added.
 * Deleting a property turns the object into a hash table, where adding one is cheap.
 */
function makeCheapToExtend(res: ServerResponse): void {
  const { sendDate } = res;
  Reflect.deleteProperty(res, "sendDate");
  res.sendDate = sendDate;
}

/** Makes the head of an unsent response that of this answer. */
export function resetHead(res: ServerResponse, { status, headers }: Answer): void {
  for (const name of res.getHeaderNames()) if (!outlivesResponse(name)) res.removeHeader(name);
  res.statusCode = status;
  res.statusMessage = "";
  setHeaders(res, headers);
}

/** Takes each form that `writeHead` does: an object, a list of pairs, or names and values in turn. */
function setHeaders(res: ServerResponse, headers: object): void {
  const flat = !Array.isArray(headers)
    ? Object.entries(headers).flat()
    : Array.isArray(headers[0])
      ? headers.flat()
      : headers;
  const seen = new Set<string>();
  for (let i = 0; i < flat.length; i += 2) {
    const [name, value]: [string, OutgoingHttpHeader] = [flat[i], flat[i + 1]];
    if (seen.has(name.toLowerCase())) res.appendHeader(name, value as string);
    else res.setHeader(name, value);
    seen.add(name.toLowerCase());
  }
}

function bytesOf([chunk, encoding]: unknown[]): Uint8Array {
  if (chunk instanceof Uint8Array) return chunk;
  if (typeof chunk !== "string") throw new TypeError("a response's body must be a string or a Uint8Array");
  return Buffer.from(chunk, typeof encoding === "string" ? (encoding as BufferEncoding) : "utf8");
}

function refuseHeaders(): never {
  throw Object.assign(new Error("Cannot change headers after they are sent to the client"), {
    code: "ERR_HTTP_HEADERS_SENT",
  });
}
