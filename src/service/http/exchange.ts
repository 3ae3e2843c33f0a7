import type { CallResult, HandlerContext, Notary, ReceiptId } from "../notary.ts";
import { CallRefused, denyUnlessTrue, type Verdict } from "../refusal.ts";
import { type Connection, onClosed } from "./connection.ts";
import { attachContext, hasContext } from "./context.ts";
import { callRequest, type RequestHead } from "./request.ts";
import type { RequestBody } from "./request-body.ts";
import { meterResponse, type ResponseBody } from "./response-body.ts";

export interface HttpOptions<Request> {
  /** In place of `http.METHOD /path`. It runs before the token is checked. */
  actionType?: (request: Request) => string | undefined;
  /** Runs once the call is on record, before the handler. Only `true` allows it. Throw `Denied` to give a reason. */
  authorize?: (request: Request, call: HandlerContext) => Verdict;
  /** How long a handler may take to answer after its client has gone, before the receipt says "outcome unknown". A minute by default. */
  abandonAfterMs?: number;
}

/** How an exchange ended. */
export interface Ending {
  /** Absent if the handler never began one. */
  response: ResponseBody | undefined;
  /** Why the response stops before its end, if it does. */
  cut?: "by-client" | "by-service";
  /** The code of the `Denied` that it answers. */
  reason?: string;
  /** The status of a response that was sent past the middleware, which therefore saw none of it. */
  bypassed?: number;
}

/** One request and its response, on record. */
export interface Exchange {
  /** Throws unless the author's `authorize` allows the call. */
  admit(): Promise<void>;
  /** Says that the connection is gone. The handler is still waited for, since it may yet act. */
  hangUp(): void;
  /** Calls `hangUp`, and then `after`, if the connection closes before the receipt is made. */
  watch(connection: Connection, after?: () => void): void;
  /** Resolves when the receipt is on disk. Only the first ending counts. */
  finish(ending: Ending): Promise<ReceiptId | undefined>;
  finished(): boolean;
}

export function bodyAlreadyRead(): CallRefused {
  return new CallRefused(
    500,
    "body-already-read",
    "the request's body was read before it could be hashed; mount the receipt middleware before any body parser",
  );
}

/** Records the call. The handler may run once this resolves. */
export async function beginExchange<Request extends object>(
  notary: Notary,
  { actionType, authorize, abandonAfterMs = 60_000 }: HttpOptions<Request>,
  request: Request,
  head: RequestHead,
  body: RequestBody,
): Promise<Exchange> {
  if (hasContext(request)) {
    const message = "the request would get two receipts; mount the receipt middleware once on its way";
    throw new CallRefused(500, "already-notarized", message);
  }
  const call = await notary.begin(callRequest(head, actionType?.(request)));
  const context = attachContext(request, call);
  const watching: (() => void)[] = [];
  let gone = false;
  let abandon: NodeJS.Timeout | undefined;
  let receipt: Promise<ReceiptId | undefined> | undefined;

  async function write(ending: Ending): Promise<ReceiptId | undefined> {
    clearTimeout(abandon);
    const result = resultOf(ending);
    const { inputHash, partialBytes } = await body.seal();
    for (const unwatch of watching) unwatch();
    const fields = { ...context.fields, ...result.fields };
    // Counts are text, because a receipt's numbers stop at 2^32.
    if (partialBytes !== undefined) fields["http.request-bytes"] = String(partialBytes);
    return call.finish({ outcome: gone ? "undelivered" : undefined, ...result, inputHash, fields });
  }

  const finish: Exchange["finish"] = (ending) => (receipt ??= write(ending));

  function hangUp(): void {
    gone = true;
    body.abort();
    // If this cannot be stored, nobody is left to tell, and the record made by `begin` stands.
    const giveUp = (): unknown => finish({ response: undefined }).catch(() => {});
    if (!receipt) abandon ??= setTimeout(giveUp, abandonAfterMs).unref();
  }

  return {
    async admit() {
      if (authorize) await denyUnlessTrue(authorize(request, context));
    },
    finish,
    finished: () => receipt !== undefined,
    hangUp,
    watch(connection, after) {
      const unwatch = onClosed(connection, () => {
        hangUp();
        after?.();
      });
      watching.push(unwatch);
    },
  };
}

function resultOf({ response, cut, reason, bypassed }: Ending): CallResult {
  if (bypassed) {
    const unseen = resultOf({ response: meterResponse("HEAD", bypassed, () => undefined) });
    return { ...unseen, outcome: "unhashable", outputHash: new Uint8Array(32) };
  }
  if (!response) return cut ? { status: "error" } : { status: "error", outcome: "interrupted" };
  const { status, encoding } = response;
  const { outputHash, bytes, short } = response.seal();
  const fields = {
    "http.status": status,
    ...(encoding && { "http.content-encoding": encoding }),
    ...((cut || short) && { "http.response-bytes": String(bytes) }),
  };
  if (status === 401 || status === 403)
    return { status: "denied", reason: reason ?? `http-${status}`, fields };
  const failed = status >= 400 || cut === "by-service" || (short && !cut);
  return { status: failed ? "error" : "success", outputHash, fields };
}

/** The header that identifies the receipt: its JSON, in ASCII. */
export function receiptHeader(receipt: ReceiptId): [name: string, value: string] {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return ["sello-receipt", JSON.stringify(receipt).replace(/[^\x20-\x7e]/g, escaped)];
}

/** When a refusal replaces the handler's response, only what lets a browser read it is kept. */
export function outlivesResponse(header: string): boolean {
  return header === "vary" || header.startsWith("access-control-");
}
