import type { IncomingMessage, ServerResponse } from "node:http";
import type { Handler } from "hono";
import type { Notary } from "../notary.ts";
import { requireNotary } from "../usage.ts";
import { type Answer, answerOrThrow } from "./answer.ts";
import { nodeHead, type RequestHead, soleToken, webHead } from "./request.ts";

/**
 * The route at which an issuer or an owner tells this service of a token that names it as an anchor.
 * Mount it before `notarizeNode`, since being told is no action of the agent's.
 *
 * @example
 * app.post("/.well-known/sello-anchor", anchorNode(notary));
 */
export function anchorNode(notary: Notary): (req: IncomingMessage, res: ServerResponse) => Promise<void> {
  requireNotary(notary);
  return async (req, res) => {
    const answer = await anchorAnswer(notary, nodeHead(req));
    res.writeHead(answer.status, answer.headers).end(answer.body);
  };
}

/** `anchorNode` for Hono. */
export function anchorHono(notary: Notary): Handler {
  requireNotary(notary);
  return (c) => anchorResponse(notary, c.req.raw);
}

export async function anchorResponse(notary: Notary, request: Request): Promise<Response> {
  const answer = await anchorAnswer(notary, webHead(request));
  return new Response(answer.body, answer);
}

async function anchorAnswer(notary: Notary, head: RequestHead): Promise<Answer> {
  if (head.method !== "POST") return { status: 405, headers: { allow: "POST" }, body: "" };
  try {
    const body = JSON.stringify(await notary.anchor(soleToken(head)));
    return {
      status: 200,
      headers: { "content-type": "application/json", "cache-control": "no-store" },
      body,
    };
  } catch (thrown) {
    return answerOrThrow(thrown);
  }
}
