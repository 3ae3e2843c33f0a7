import type { IncomingMessage } from "node:http";
import { sha256Text } from "../../crypto/primitives.ts";
import { MAX_ACTION_TYPE_BYTES } from "../../limits.ts";
import type { CallRequest } from "../notary.ts";
import { CallRefused } from "../refusal.ts";
import { requestLine, targetOf } from "./hashes.ts";

/** What a receipt needs from the head of a request, whichever server parsed it. */
export interface RequestHead {
  method: string;
  /** The path and query. */
  target: string;
  /** Several headers are joined with commas. */
  authorization: string | undefined;
  traceparent: string | undefined;
}

export function webHead({ method, url, headers }: Request): RequestHead {
  return {
    method,
    target: targetOf(url),
    authorization: headers.get("authorization") ?? undefined,
    traceparent: headers.get("traceparent") ?? undefined,
  };
}

export function nodeHead(req: IncomingMessage & { originalUrl?: string }): RequestHead {
  // `req.headers` keeps only the first Authorization header, and `req.url` loses Express's mount path.
  const sent = req.rawHeaders.filter((_, i, raw) => i % 2 === 1 && /^authorization$/i.test(raw[i - 1] ?? ""));
  return {
    method: req.method as string,
    target: targetOf(req.originalUrl ?? (req.url as string)),
    authorization: sent.length > 1 ? sent.join(", ") : req.headers.authorization,
    traceparent: req.headers.traceparent as string | undefined,
  };
}

/** With two credentials, one could authorise the call while the other got its receipt. */
export function soleToken({ authorization }: RequestHead): string | undefined {
  if (!authorization?.includes(",") || !/(?:^|,)\s*bearer\s/i.test(authorization)) return authorization;
  throw new CallRefused(
    400,
    "token-ambiguous",
    "the request has several credentials; send one Authorization header",
  );
}

/** The call as it is recorded before any of the body is known. */
export function callRequest(head: RequestHead, actionType = defaultActionType(head)): CallRequest {
  return {
    token: soleToken(head),
    actionType,
    inputHash: sha256Text(requestLine(head.method, head.target)),
    traceparent: head.traceparent,
  };
}

/** The query stays out, since it may hold a secret. A long path is cut; the input hash covers all of both. */
function defaultActionType({ method, target }: RequestHead): string {
  const path = target.replace(/[?#].*/s, "").replace(/[^\x21-\x7e]/gu, (c) => encodeURIComponent(c));
  const whole = `http.${method} ${path}`;
  return whole.length > MAX_ACTION_TYPE_BYTES ? `${whole.slice(0, MAX_ACTION_TYPE_BYTES - 3)}...` : whole;
}
