import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { type SigningKey, signingKey } from "../../src/crypto/signing-key.ts";
import { generateKey, readSigningKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { addToRegistry } from "../../src/identity/registry-edit.ts";
import { PATHS } from "../../src/io/directory.ts";
import { listen } from "../../src/io/listen.ts";
import { notarize } from "../../src/service/mcp/index.ts";
import { openNotary } from "../../src/service/open-notary.ts";
import { Denied } from "../../src/service/refusal.ts";
import type { AgentTracer } from "./tracer.ts";

export interface ServiceKey {
  service: string;
  key: SigningKey;
}

export interface DemoService extends ServiceKey {
  /** Calls a tool as the agent, waits until its receipt is witnessed, and returns what the agent was told. */
  call(name: string, args: Record<string, unknown>): Promise<string>;
  stop(): Promise<void>;
}

export function paymentTools(server: McpServer): void {
  server.registerTool(
    "refund",
    { inputSchema: z.object({ order: z.number(), euros: z.number() }) },
    ({ order, euros }) => {
      if (euros > 500) throw new Denied("refunds over 500 euros need a person", "over-limit");
      if (order !== 7) throw new Error(`there is no order ${order}`);
      return { content: [{ type: "text", text: `refunded ${euros} euros` }] };
    },
  );
}

export function calendarTools(server: McpServer): void {
  server.registerTool("book", { inputSchema: z.object({ title: z.string() }) }, ({ title }) => ({
    content: [{ type: "text", text: `booked "${title}"` }],
  }));
}

/** Makes a trust root, and a registry with a new key for each service. */
export async function registerServices(dir: string, names: readonly string[]): Promise<ServiceKey[]> {
  const rootFile = join(dir, PATHS.rootKey.name);
  await writeKeyFiles(rootFile, generateKey("root"));
  const root = await readSigningKey(rootFile, "root");
  const keys = names.map((name) => ({ service: `${name}.example/mcp`, key: signingKey(`${name}-1`) }));
  for (const { service, key } of keys)
    await addToRegistry(join(dir, PATHS.registry.name), root, service, key);
  return keys;
}

/** Runs a service's MCP server over HTTP, and connects the agent's client to it. */
export async function startService(
  dir: string,
  { service, key }: ServiceKey,
  addTools: (server: McpServer) => void,
  token: string,
  tracer: AgentTracer,
): Promise<DemoService> {
  const notary = await openNotary({ dir, service, serviceKey: key, outbox: join(dir, `${key.kid}-outbox`) });
  const mcp = createMcpHandler(() => {
    const server = new McpServer({ name: service, version: "1.0.0" });
    addTools(server);
    notarize(server, notary);
    return server;
  });
  const listener = await listen({ fetch: (request) => mcp.fetch(request) });
  const client = new Client({ name: "demo-agent", version: "1.0.0" }, { openTelemetry: true });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", listener.url), { requestInit }));

  return {
    service,
    key,
    async call(tool, args) {
      const send = (): ReturnType<Client["callTool"]> => client.callTool({ name: tool, arguments: args });
      const answer = await tracer.tool(tool, args, send).then(
        ({ content }) => content.map((part) => ("text" in part ? part.text : "")).join(""),
        (refusal: Error) => refusal.message,
      );
      await notary.flush();
      return answer;
    },
    async stop() {
      await client.close();
      await listener.close();
      await notary.close();
    },
  };
}
