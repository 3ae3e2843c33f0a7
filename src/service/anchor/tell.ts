import { z } from "zod";
import { SelloError } from "../../error.ts";
import { heartbeatsClaim } from "../../identity/heartbeat-claim.ts";
import { bareToken, parseToken } from "../../identity/token.ts";
import { request } from "../../io/request.ts";
import { requireSafeEndpoint } from "../../tlog/endpoint.ts";
import type { Anchoring } from "../notary.ts";

/** Where a service is told of tokens, unless its URL says otherwise. */
export const ANCHOR_PATH = "/.well-known/sello-anchor";
const MAX_REPLY_BYTES = 16 * 1024;

const anchoringJson = z.object({ service: z.string(), interval: z.number(), until: z.iso.datetime() });
const problemJson = z.object({ code: z.string().regex(/^[a-z-]{1,64}$/), detail: z.string() });

/**
 * For an issuer or an owner: tells an anchor of a token over HTTP, so that its heartbeats begin whether or
 * not the agent ever calls. Telling twice does no harm. The anchor sees the token, as on any call.
 *
 * @param url The anchor's origin, or the whole URL if it is not told at `/.well-known/sello-anchor`.
 * @example
 * await tellAnchor("https://payments.example", token);
 */
export async function tellAnchor(url: string, token: string): Promise<Anchoring> {
  const { text, claims } = parseToken(bareToken(token));
  const terms = heartbeatsClaim(claims);
  if (!terms) throw new SelloError("usage", "the token names no anchors; issue one with --anchor");
  const target = requireSafeEndpoint(url);
  if (target.pathname === "/") target.pathname = ANCHOR_PATH;
  const where = `${target.origin}${target.pathname}`;
  const { status, body } = await request(target.href, {
    method: "POST",
    headers: { authorization: `Bearer ${text}` },
    maxBytes: MAX_REPLY_BYTES,
  });
  const reply = jsonOf(body);
  const anchoring = anchoringJson.safeParse(reply).data;
  if (status === 200 && anchoring && terms.anchors.includes(anchoring.service)) return anchoring;
  const problem = problemJson.safeParse(reply).data;
  // The reply is another party's text, and may quote the token.
  const detail = problem?.detail.replaceAll(text, "(the token)").slice(0, 500);
  if (problem) throw new SelloError(problem.code, `${where} will make no heartbeats: ${detail}`);
  throw new SelloError(
    "not-an-anchor",
    `${where} answered ${status}, and not as one of the token's anchors; give the service's origin, or the URL of its anchorNode or anchorHono route`,
  );
}

function jsonOf(body: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    return undefined;
  }
}
