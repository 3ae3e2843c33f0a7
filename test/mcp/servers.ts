import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { Client as Client2, StreamableHTTPClientTransport as Http2 } from "@modelcontextprotocol/client";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  InMemoryTaskMessageQueue,
  InMemoryTaskStore,
} from "@modelcontextprotocol/sdk/experimental/tasks/index.js";
import { McpServer as Server1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler, McpServer as Server2 } from "@modelcontextprotocol/server";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { Denied } from "../../src/service/refusal.ts";

export const INFO = { name: "test", version: "1.0.0" };
export const PATIENT = { timeout: 30_000 };
export const text = (text: string) => ({ content: [{ type: "text" as const, text }] });

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

// biome-ignore lint/suspicious/noExplicitAny: one set of tests drives the classes of both SDKs
export type Either = any;

/** What the tools of `shop` did, and the means to hold its slow ones. */
export function shopState() {
  const taskStore = new InMemoryTaskStore();
  onTestFinished(() => taskStore.cleanup());
  return { ran: [] as string[], release: gate(), signals: [] as AbortSignal[], taskStore };
}

export type ShopState = ReturnType<typeof shopState>;

export function shop(major: 1 | 2, { ran, release, signals, taskStore }: ShopState): Either {
  const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const server: Either =
    major === 1
      ? new Server1(INFO, { capabilities, taskStore, taskMessageQueue: new InMemoryTaskMessageQueue() })
      : new Server2(INFO);
  const inputSchema = z.object({ to: z.string().trim(), amount: z.number().default(5) });
  server.registerTool("pay", { inputSchema }, ({ to, amount }: Either) => {
    ran.push(`pay ${to}`);
    return text(`paid ${amount} to ${to}`);
  });
  server.registerTool("plain", {}, () => text("no schema"));
  server.registerTool("fails", {}, () => ({ ...text("no"), isError: true }));
  server.registerTool("misshapen", { outputSchema: z.object({ n: z.number() }) }, () => ({
    ...text("x"),
    structuredContent: { n: "x" },
  }));
  server.registerTool("dated", {}, () => ({
    ...text("d"),
    structuredContent: { at: new Date(0), gone: undefined },
  }));
  server.registerTool("denies", {}, () => {
    throw new Denied("too much", "over-limit");
  });
  server.registerTool("slow", {}, async (context: Either) => {
    ran.push("slow");
    signals.push(context.mcpReq?.signal ?? context.signal);
    await release.opened;
    return text("done late");
  });
  server.registerResource("note", "note://a", {}, (uri: URL) => ({
    contents: [{ uri: uri.href, text: "A" }],
  }));
  server.registerResource("secret", "note://secret", {}, () => {
    throw new Denied();
  });
  server.registerPrompt("greet", {}, () => ({
    messages: [{ role: "user", content: text("hi").content[0] }],
  }));
  if (major === 2) return server;
  server.experimental.tasks.registerToolTask(
    "job",
    { inputSchema: { fail: z.boolean() } },
    {
      async createTask({ fail }: Either, extra: Either) {
        const task = await extra.taskStore.createTask({ ttl: 60_000, pollInterval: 10 });
        release.opened
          .then(() =>
            taskStore.storeTaskResult(task.taskId, fail ? "failed" : "completed", text("job ended")),
          )
          .catch(() => {});
        return { task };
      },
    },
  );
  return server;
}

/** Serves on loopback until the current test ends. `hangUps` counts replies that their client left. */
export async function serve(listener: RequestListener) {
  const seen = { hangUps: 0 };
  const server = createServer((req, res) => {
    res.on("close", () => {
      if (!res.writableFinished) seen.hangUps++;
    });
    listener(req, res);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`, seen, stop };
}

export const SETUPS = [
  { name: "1.x stateful", major: 1, stateful: true },
  { name: "1.x stateful JSON", major: 1, stateful: true, json: true },
  { name: "1.x stateless", major: 1, stateful: false },
  { name: "2.x stateful", major: 2, stateful: true },
  { name: "2.x stateless", major: 2, stateful: false },
  { name: "2.x revision 2026", major: 2, stateful: false, modern: true },
] as const;

export type Setup = { major: 1 | 2; stateful: boolean; json?: boolean; modern?: boolean };

export function listenerFor(
  { major, stateful, json }: Setup,
  make: () => Either,
  more = {},
): RequestListener {
  if (major === 2 && !stateful) return toNodeHandler(createMcpHandler(make));
  const Transport = major === 1 ? StreamableHTTPServerTransport : NodeStreamableHTTPServerTransport;
  const sessions = new Map<unknown, Either>();
  return async (req, res) => {
    let transport = sessions.get(req.headers["mcp-session-id"]);
    if (!transport) {
      transport = new Transport({
        sessionIdGenerator: stateful ? randomUUID : undefined,
        enableJsonResponse: json,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        ...more,
      });
      if (!stateful) res.on("close", () => transport.close());
      await make().connect(transport);
    }
    await transport.handleRequest(req, res);
  };
}

export const bearer = (token?: string): Record<string, string> =>
  token ? { authorization: `Bearer ${token}` } : {};

/** The real client of that SDK, and `post`, which sends anything at all within its session. */
export async function connectClient({ major, modern }: Setup, url: string, token?: string, options = {}) {
  const client: Either =
    major === 1
      ? new Client1(INFO, options)
      : new Client2(INFO, {
          ...options,
          versionNegotiation: { mode: modern ? { pin: "2026-07-28" } : "legacy" },
        });
  const transport = new (major === 1 ? Http1 : Http2)(new URL(url), {
    requestInit: { headers: bearer(token) },
  });
  await client.connect(transport);
  onTestFinished(() => client.close());
  const session = transport.sessionId ? { "mcp-session-id": transport.sessionId } : undefined;
  const headers = { ...bearer(token), ...session, "mcp-protocol-version": "2025-11-25" };
  return {
    client,
    transport,
    headers,
    callTool: (params: object, options?: object) =>
      major === 1 ? client.callTool(params, undefined, options) : client.callTool(params, options),
    post: (body: unknown, init: { headers?: object; signal?: AbortSignal } = {}) =>
      post(url, body, { ...init, headers: { ...headers, ...init.headers } }),
  };
}

export function post(url: string, body: unknown, init: { headers?: object; signal?: AbortSignal } = {}) {
  return fetch(url, {
    ...init,
    method: "POST",
    body: typeof body === "string" ? body : JSON.stringify(body),
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...init.headers,
    },
  });
}

export const toolCall = (id: unknown, name: string, more = {}) => ({
  jsonrpc: "2.0",
  id,
  method: "tools/call",
  params: { name, ...more },
});

/** The messages of a JSON or SSE reply. */
export async function messagesOf(reply: Response | Promise<Response>): Promise<Either[]> {
  const body = await (await reply).text();
  const events = [...body.matchAll(/^data: (.+)$/gm)].map(([, data]) => data);
  return (events.length > 0 ? events : [body]).flatMap((json) => JSON.parse(json));
}

/** Receipts as short lines, such as `mcp.tools/call.pay success undelivered`. */
export const summary = (rows: { actionType: string; status: string; outcome?: string; fields: Either }[]) =>
  rows.map((row) =>
    [row.actionType, row.status, row.outcome, row.fields["sello.reason"]].filter(Boolean).join(" "),
  );
