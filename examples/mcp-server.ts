// An MCP server whose every tool call gets a receipt. With `sello dev` running:
//   npx tsx examples/mcp-server.ts
//   npx tsx examples/mcp-client.ts
//   npx sello reconstruct
// Outside a checkout, see "Running the example" in docs/mcp.md.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { Denied, openNotary } from "sello-receipts";
import { anchorNode, guardNode } from "sello-receipts/http";
import { currentCall, notarize } from "sello-receipts/mcp";
import { z } from "zod";

const notary = await openNotary();
const inputSchema = z.object({ order: z.int().min(1), amount: z.number() });

function payments(): McpServer {
  const server = notarize(new McpServer({ name: "payments", version: "1.0.0" }), notary);
  server.registerTool("refund", { inputSchema }, ({ order, amount }, context) => {
    currentCall(context).fields.order = order;
    if (amount > 500) throw new Denied("refunds over 500 need a person", "over-limit");
    return { content: [{ type: "text", text: `refunded ${amount} on order ${order}` }] };
  });
  return server;
}

const guard = guardNode(notary);
const mcp = toNodeHandler(createMcpHandler(payments));
// For `sello token issue --tell`, which starts a token's heartbeats before its first call.
const anchor = anchorNode(notary);
const http = createServer((req, res) =>
  req.url === "/.well-known/sello-anchor" ? anchor(req, res) : guard(req, res, () => mcp(req, res)),
);
http.listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () =>
  console.log(`listening on http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`),
);

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    http.close();
    notary.close();
  });
}
