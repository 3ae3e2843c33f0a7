// The server that bench/mcp.ts loads: one echo tool, bare or notarized, in a process of its own.
import { randomUUID } from "node:crypto";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { notarize } from "../src/service/mcp/index.ts";
import { openNotary } from "../src/service/open-notary.ts";

const [kind, dir] = process.argv.slice(2);
const notary = dir ? await openNotary({ dir }) : undefined;
const inputSchema = z.object({ text: z.string() });

function echoServer(): McpServer {
  const server = new McpServer({ name: "echo", version: "1.0.0" });
  server.registerTool("echo", { inputSchema }, ({ text }) => ({ content: [{ type: "text", text }] }));
  return notary ? notarize(server, notary) : server;
}

async function oneSession(): Promise<RequestListener> {
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await echoServer().connect(transport);
  return (req, res) => transport.handleRequest(req, res);
}

const http = createServer(
  kind === "stateful" ? await oneSession() : toNodeHandler(createMcpHandler(echoServer)),
);
http.keepAliveTimeout = 0;
http.listen(0, "127.0.0.1", () =>
  process.send?.({ url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp` }),
);

// Asked at the end of a round, whose time thus includes publishing its last receipt.
process.on("message", async () => {
  const pending = (await notary?.flush(60_000))?.depth ?? 0;
  const { user, system } = process.cpuUsage();
  process.send?.({ pending, cpuMs: (user + system) / 1000 });
});
process.on("disconnect", () => process.exit());
