import { IncomingMessage } from "node:http";
import type { Context, MiddlewareHandler } from "hono";
import type { Notary } from "../notary.ts";
import { Denied } from "../refusal.ts";
import { requireNotary } from "../usage.ts";
import { type Answer, answerOrThrow, refusalAnswer } from "./answer.ts";
import {
  beginExchange,
  bodyAlreadyRead,
  type Exchange,
  type HttpOptions,
  outlivesResponse,
} from "./exchange.ts";
import { type RequestHead, webHead } from "./request.ts";
import { isUnread, noBody, type RequestBody, tapNodeBody, tapWebBody } from "./request-body.ts";
import { notarizeResponse } from "./web-response.ts";

/**
 * Gives every request behind it a receipt. Mount it after CORS and compression, and before whatever reads the body.
 *
 * @example
 * app.use(notarizeHono(notary));
 */
export function notarizeHono(notary: Notary, options: HttpOptions<Context> = {}): MiddlewareHandler {
  requireNotary(notary);
  return async (c, next) => {
    const head = webHead(c.req.raw);
    const incoming = c.env?.incoming instanceof IncomingMessage ? c.env.incoming : undefined;
    const connection = incoming?.socket ?? c.req.raw.signal;
    let exchange: Exchange;
    try {
      exchange = await beginExchange(notary, options, c, head, tapBody(c, head, incoming));
    } catch (thrown) {
      return replace(c, answerOrThrow(thrown));
    }
    exchange.watch(connection);

    let thrown: unknown;
    try {
      await exchange.admit();
      await next();
      // Hono has caught what the handler threw, and its error handler has made a response of it.
      thrown = c.error;
      if (!c.finalized) throw new Error("the handler returned no response");
    } catch (error) {
      thrown = error;
      if (!(error instanceof Denied)) {
        await exchange.finish({ response: undefined, cut: "by-service" });
        throw error;
      }
    }
    if (c.env?.outgoing?.headersSent) {
      return void (await exchange.finish({ response: undefined, bypassed: c.env.outgoing.statusCode }));
    }
    const denial = thrown instanceof Denied ? thrown : undefined;
    if (denial) replace(c, refusalAnswer(denial));
    try {
      setResponse(c, await notarizeResponse(exchange, head.method, c.res, connection, denial?.code));
    } catch (error) {
      replace(c, answerOrThrow(error));
    }
  };
}

function tapBody(c: Context, head: RequestHead, incoming: IncomingMessage | undefined): RequestBody {
  if (c.req.raw.bodyUsed) throw bodyAlreadyRead();
  // On Node's server, tapping the socket's side spares a second Request and two Web streams.
  if (incoming && isUnread(incoming)) return tapNodeBody(head, incoming);
  if (head.method === "GET" || head.method === "HEAD") return noBody(head);
  const { body, request } = tapWebBody(head, c.req.raw);
  c.req.raw = request;
  return body;
}

function replace(c: Context, { status, headers, body }: Answer): void {
  const kept = [...c.res.headers].filter(([name]) => outlivesResponse(name));
  setResponse(c, new Response(body, { status, headers: [...kept, ...Object.entries(headers)] }));
}

function setResponse(c: Context, response: Response): void {
  // Otherwise Hono copies the old response's headers over the new one's.
  c.res = undefined;
  c.res = response;
}
