import type { IncomingMessage, ServerResponse } from "node:http";
import type { MiddlewareHandler } from "hono";
import type { Notary } from "../notary.ts";
import { CallRefused } from "../refusal.ts";
import { requireNotary } from "../usage.ts";
import { type Answer, answerOrThrow } from "./answer.ts";
import { guardedRequests } from "./connection.ts";
import { callRequest, nodeHead, type RequestHead, soleToken, webHead } from "./request.ts";

/** Express's and Connect's shape. With `node:http`, pass the handler as `next`. */
export type NodeMiddleware<Request extends IncomingMessage = IncomingMessage> = (
  req: Request,
  res: ServerResponse,
  next: () => unknown,
) => Promise<void>;

/**
 * Answers 401 for a missing or invalid token, in front of an MCP or A2A endpoint that makes
 * its own receipts. A request that passes gets no receipt here.
 *
 * @example
 * app.use("/mcp", guardNode(notary));
 */
export function guardNode(notary: Notary): NodeMiddleware {
  requireNotary(notary);
  return async (req, res, next) => {
    guardedRequests.set(req.headers, req);
    const answer = await guard(notary, nodeHead(req));
    if (answer) res.writeHead(answer.status, answer.headers).end(answer.body);
    else await next();
  };
}

/** `guardNode` for Hono. */
export function guardHono(notary: Notary): MiddlewareHandler {
  requireNotary(notary);
  return async (c, next) => {
    const answer = await guard(notary, webHead(c.req.raw));
    return answer ? new Response(answer.body, answer) : next();
  };
}

/** The answer that stops this request, if it is to be stopped. */
export async function guard(notary: Notary, head: RequestHead): Promise<Answer | undefined> {
  try {
    await notary.check(soleToken(head)).catch((refusal) => recordRefusal(notary, head, refusal));
    return undefined;
  } catch (thrown) {
    return answerOrThrow(thrown);
  }
}

/** `check` writes nothing, so the call is put to `begin`, which gives an authentic token its `denied` receipt. */
async function recordRefusal(notary: Notary, head: RequestHead, refusal: unknown): Promise<never> {
  if (!(refusal instanceof CallRefused) || refusal.status >= 500) throw refusal;
  const call = await notary.begin(callRequest(head));
  // The token became valid between the two checks. The call is on record now, and was still refused.
  refusal.receipt = await call.finish({ status: "denied", reason: refusal.code });
  throw refusal;
}
