import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { SelloError } from "../../../error.ts";
import { readBounded } from "../../../io/bounded.ts";
import { requireSafeEndpoint } from "../../../tlog/endpoint.ts";
import type { Answer, RpcRequest } from "../message.ts";
import { eventsOf } from "./framing.ts";
import { ASK_TIMEOUT_MS, MAX_SERVER_MESSAGE_BYTES, readServerMessage, writeJson } from "./wire.ts";

/** Shorter than servers keep an idle connection, so that no call is sent down one that is closing. */
const IDLE_MS = 2000;

/** These describe one hop, or a body that the proxy writes afresh. */
const PER_HOP =
  /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|host|expect|accept-encoding|content-(length|encoding))$/;

export interface UpstreamRequest {
  method: string;
  /** The client's. */
  headers: Headers;
  body?: string;
  signal?: AbortSignal;
}

/** The MCP server behind the proxy. */
export interface Upstream {
  send(request: UpstreamRequest): Promise<IncomingMessage>;
  /** Puts the proxy's own question, with the headers of the client's call. */
  ask(question: RpcRequest, headers: Headers): Promise<Answer>;
  close(): void;
}

export function openUpstream(location: string, forwardToken: boolean): Upstream {
  if (!/^https?:\/\//i.test(location) || !URL.canParse(location))
    throw new SelloError("usage", "the upstream must be a URL such as http://127.0.0.1:3001/mcp");
  const url = forwardToken ? requireSafeEndpoint(location) : new URL(location);
  // Not fetch, which gives up on a reply after five quiet minutes.
  const { Agent, request } = url.protocol === "https:" ? https : http;
  const agent = new Agent({ keepAlive: true, timeout: IDLE_MS });

  const send: Upstream["send"] = ({ method, headers: given, body, signal }) => {
    const passed = [...given].filter(
      ([name]) => !PER_HOP.test(name) && (forwardToken || name !== "authorization"),
    );
    const headers = Object.fromEntries(passed);
    // Under the client's own charset the server could decode other text than was hashed.
    if (body !== undefined) headers["content-type"] = "application/json";
    return new Promise((resolve, reject) => {
      request(url, { method, headers, agent, signal }, resolve).on("error", reject).end(body);
    });
  };

  async function ask(question: RpcRequest, given: Headers): Promise<Answer> {
    const headers = new Headers(given);
    if (headers.has("mcp-method")) {
      for (const [name] of given) if (name.startsWith("mcp-param-")) headers.delete(name);
      headers.set("mcp-method", question.method);
      headers.set("mcp-name", question.params?.taskId as string);
    }
    const signal = AbortSignal.timeout(ASK_TIMEOUT_MS);
    const reply = await send({ method: "POST", headers, body: writeJson(question), signal });
    const events = isEventStream(reply)
      ? eventsOf(reply, MAX_SERVER_MESSAGE_BYTES)
      : [{ data: await textOf(reply) }];
    for await (const { data = "" } of events) {
      const read = readServerMessage(data);
      if (typeof read === "object" && read.response.id === question.id) return read.response;
    }
    throw new SelloError("upstream-silent", `the server did not answer ${question.method}`);
  }

  return { send, ask, close: () => agent.destroy() };
}

export function isEventStream({ statusCode, headers }: IncomingMessage): boolean {
  return statusCode === 200 && /^text\/event-stream/i.test(headers["content-type"] ?? "");
}

export async function textOf(reply: IncomingMessage): Promise<string> {
  const body = await readBounded(reply, MAX_SERVER_MESSAGE_BYTES);
  if (body) return new TextDecoder().decode(body);
  throw new SelloError("reply-too-large", `the server sent more than ${MAX_SERVER_MESSAGE_BYTES} bytes`);
}

/** The status and headers that the client gets with this reply. */
export function headOf(reply: IncomingMessage): ResponseInit {
  const passed = Object.entries(reply.headersDistinct).filter(([name]) => !PER_HOP.test(name));
  const headers = passed.flatMap(([name, values = []]) =>
    values.map((value): [string, string] => [name, value]),
  );
  return { status: reply.statusCode, headers };
}
