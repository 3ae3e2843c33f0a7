import type { IncomingMessage, ServerResponse } from "node:http";
import { finished } from "node:stream/promises";
import type { Notary } from "../notary.ts";
import { Denied } from "../refusal.ts";
import { requireNotary } from "../usage.ts";
import { type Answer, answerOrThrow, HANDLER_FAILED, refusalAnswer } from "./answer.ts";
import { beginExchange, bodyAlreadyRead, type Exchange, type HttpOptions } from "./exchange.ts";
import type { NodeMiddleware } from "./guard.ts";
import { holdResponse, resetHead } from "./held-response.ts";
import { nodeHead } from "./request.ts";
import { isUnread, tapNodeBody } from "./request-body.ts";

/** Most handlers that stream never call `end` once the client has gone. One that means to has this long. */
const END_AFTER_CLOSE_MS = 1000;

/** The code of the `Denied` that a response answers. */
const reasons = new WeakMap<ServerResponse, string>();

/**
 * Gives every request behind it a receipt. Mount it after CORS and compression, and before body parsers.
 *
 * @example
 * app.use(notarizeNode(notary));
 */
export function notarizeNode<Request extends IncomingMessage = IncomingMessage>(
  notary: Notary,
  options: HttpOptions<Request> = {},
): NodeMiddleware<Request> {
  requireNotary(notary);
  return async (req, res, next) => {
    let exchange: Exchange;
    try {
      if (!isUnread(req)) throw bodyAlreadyRead();
      const head = nodeHead(req);
      exchange = await beginExchange(notary, options, req, head, tapNodeBody(head, req));
    } catch (thrown) {
      const answer = answerOrThrow(thrown);
      return void res.writeHead(answer.status, answer.headers).end(answer.body);
    }
    if (!req.socket.destroyed) return run(exchange, req, res, next);
    // Node has thrown the body away, so the handler would act on a request that was never made.
    exchange.hangUp();
    await exchange.finish({ response: undefined, cut: "by-client" }).catch(() => {});
  };
}

/**
 * Express's error handler for a `Denied`, which Express shows to no middleware in front of the route.
 * It answers 403, and gives the receipt its reason. Other errors are passed on.
 *
 * @example
 * app.use(answerDenied); // after the routes
 */
export function answerDenied(
  thrown: unknown,
  _req: IncomingMessage,
  res: ServerResponse,
  next: (thrown: unknown) => void,
): void {
  if (thrown instanceof Denied && !res.headersSent) deny(res, thrown);
  else next(thrown);
}

function deny(res: ServerResponse, denial: Denied): void {
  reasons.set(res, denial.code);
  answerInstead(res, refusalAnswer(denial));
}

function answerInstead(res: ServerResponse, answer: Answer): void {
  resetHead(res, answer);
  res.end(answer.body);
}

async function run(
  exchange: Exchange,
  { socket }: IncomingMessage,
  res: ServerResponse,
  next: () => unknown,
): Promise<void> {
  const held = holdResponse(res, (response) => exchange.finish({ response, reason: reasons.get(res) }));
  const cutShort = (cut: "by-client" | "by-service"): Promise<unknown> => {
    held.abandon();
    // If this cannot be stored, nobody is left to tell, and the record made by `begin` stands.
    return exchange.finish({ response: held.body(), cut }).catch(() => {});
  };
  exchange.watch(socket, () => {
    const byClient = !res.errored && (socket.readableEnded || socket.errored !== null);
    if (exchange.finished()) return;
    if (res.errored || (held.body() && !byClient)) return void cutShort("by-service");
    // A handler that has not begun to answer may still be at work, and `hangUp` allows it longer.
    const look = setInterval(() => {
      if (!held.body() && !exchange.finished()) return;
      clearInterval(look);
      if (!exchange.finished()) cutShort("by-client");
    }, END_AFTER_CLOSE_MS).unref();
  });

  try {
    await exchange.admit();
    await next();
  } catch (thrown) {
    const denied = thrown instanceof Denied;
    if (!held.body()) {
      if (denied) deny(res, thrown);
      else answerInstead(res, HANDLER_FAILED);
    } else if (!exchange.finished()) {
      await cutShort("by-service");
      res.destroy();
    }
    if (denied) return;
    // What is thrown on may end the process, so the receipt and the answer go first.
    await finished(res).catch(() => {});
    await exchange.finish({ response: undefined }).catch(() => {});
    throw thrown;
  }
}
