import { readBounded } from "../../../io/bounded.ts";
import { ANCHOR_PATH } from "../../anchor/tell.ts";
import { anchorResponse } from "../../http/anchor.ts";
import { refusalAnswer } from "../../http/answer.ts";
import { guard } from "../../http/guard.ts";
import { webHead } from "../../http/request.ts";
import type { Notary } from "../../notary.ts";
import { kindOf } from "../action.ts";
import { isRequest, type RpcRequest } from "../message.ts";
import { giveUp, jsonResponse, relay } from "./relay.ts";
import { createSessions, type Flight } from "./sessions.ts";
import { openUpstream } from "./upstream.ts";
import {
  CANCEL_GRACE_MS,
  MAX_CLIENT_MESSAGE_BYTES,
  readClientMessage,
  TOO_LARGE,
  taskQuestion,
  writeJson,
} from "./wire.ts";

const METADATA_PATH = "/.well-known/oauth-protected-resource";

export interface HttpProxyOptions {
  /** The server's Streamable HTTP endpoint. */
  upstream: string;
  /** Passes the `Authorization` header on, for a server that checks it too. */
  forwardToken?: boolean;
  /** Tells OAuth clients where to get a token (RFC 9728). `resource` is the URL at which they reach the proxy. */
  oauth?: { resource: string; issuer: string };
  cancelGraceMs?: number;
  onProblem(message: string): void;
}

interface HttpProxy {
  /** The one path that it relays, which is the upstream's. */
  readonly path: string;
  fetch(request: Request): Promise<Response>;
  /** Drops the connections to the server. Calls still running there are left with their outcome unknown. */
  close(): void;
}

/** A Streamable HTTP endpoint that gives receipts for the one behind it. */
export function proxyHttp(notary: Notary, options: HttpProxyOptions): HttpProxy {
  const { onProblem, oauth, forwardToken = false, cancelGraceMs = CANCEL_GRACE_MS } = options;
  const upstream = openUpstream(options.upstream, forwardToken);
  const path = new URL(options.upstream).pathname;
  const metadataPath = oauth && METADATA_PATH + new URL(oauth.resource).pathname.replace(/\/$/, "");
  const sessionOf = createSessions(notary);
  const sessionId = (request: Request): string | undefined =>
    request.headers.get("mcp-session-id") ?? undefined;

  async function unauthorized(request: Request): Promise<Response | undefined> {
    const answer = await guard(notary, webHead(request));
    return answer && new Response(answer.body, answer);
  }

  async function post(request: Request): Promise<Response> {
    const { authorization: token, traceparent } = webHead(request);
    if (!token) return (await unauthorized(request)) as Response;
    const { signal, headers } = request;
    const bytes = request.body ? await readBounded(request.body, MAX_CLIENT_MESSAGE_BYTES) : new Uint8Array();
    if (!bytes) return jsonResponse(TOO_LARGE.invalid, { status: 413 });
    const read = readClientMessage(new TextDecoder().decode(bytes));
    // An action's token is checked as it is recorded, so that a refusal's receipt names the tool.
    const isAction = "message" in read && isRequest(read.message) && kindOf(read.message.method) === "action";
    const refused = isAction ? undefined : await unauthorized(request);
    if (refused) return refused;
    if ("invalid" in read) return jsonResponse(read.invalid, { status: 400 });

    const { message, objection } = read;
    const session = sessionOf(sessionId(request));
    let flight: Flight | undefined;
    let response: Response | Promise<Response> | undefined;
    await session.connection.receive(message, {
      token,
      overHttp: true,
      traceparent,
      session: sessionId(request),
      objection,
      hungUp: () => (flight ? [...flight.readers].every((reader) => reader.clientGone()) : signal.aborted),
      ask: (method, taskId) => upstream.ask(taskQuestion(message as RpcRequest, method, taskId), headers),
      onCancel() {
        setTimeout(async () => {
          await giveUp(session, flight as Flight);
          for (const reader of flight?.readers ?? []) reader.stop();
        }, cancelGraceMs).unref();
      },
      refuse(refusal, error) {
        const answer = refusalAnswer(refusal);
        response = error && refusal.status === 400 ? jsonResponse(error) : new Response(answer.body, answer);
      },
      forward(admitted, exchange) {
        flight = exchange && { exchange, readers: new Set(), eventIds: new Set() };
        if (flight) session.flights.add(flight);
        response = relay({ upstream, session, request, body: writeJson(admitted), flight, onProblem });
        return response.then(({ ok }) => ok);
      },
    });
    session.settle();
    return response ?? jsonResponse(undefined);
  }

  /** GET opens or resumes a stream, DELETE ends a session, and OPTIONS is a browser's preflight. */
  async function bodiless(request: Request): Promise<Response> {
    const refused = request.method === "OPTIONS" ? undefined : await unauthorized(request);
    if (refused) return refused;
    const session = sessionOf(sessionId(request));
    const resumed = request.method === "GET" ? request.headers.get("last-event-id") : null;
    const flight = resumed ? [...session.flights].find(({ eventIds }) => eventIds.has(resumed)) : undefined;
    session.settle();
    return relay({ upstream, session, request, flight, onProblem });
  }

  return {
    path,
    close: upstream.close,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      if (pathname === ANCHOR_PATH) return anchorResponse(notary, request);
      if (oauth && pathname === metadataPath) {
        const metadata = { resource: oauth.resource, authorization_servers: [oauth.issuer] };
        return Response.json(metadata, { headers: { "access-control-allow-origin": "*" } });
      }
      // The server's other paths could act too, and would give no receipt.
      if (pathname !== path) return new Response(`MCP is served at ${path}\n`, { status: 404 });
      if (request.method === "POST") return post(request);
      if (["GET", "DELETE", "OPTIONS"].includes(request.method)) return bodiless(request);
      return new Response(null, { status: 405, headers: { allow: "GET, POST, DELETE, OPTIONS" } });
    },
  };
}
