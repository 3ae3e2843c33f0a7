// Runs the README's first snippet on a real MCP server, and has an agent call it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server";
import { RECEIPT_KEY, TOKEN_KEY } from "sello-receipts/mcp";

globalThis.server = new McpServer({ name: "readme", version: "1.0.0" });
server.registerTool("greet", {}, () => ({ content: [] }));
const { notary } = await import("./readme-snippet.js");

const [near, far] = InMemoryTransport.createLinkedPair();
const client = new Client({ name: "agent", version: "1.0.0" });
await server.connect(far);
await client.connect(near);
const token = readFileSync(".sello/token.jwt", "utf8").trim();
const result = await client.callTool({ name: "greet", arguments: {}, _meta: { [TOKEN_KEY]: token } });
assert(result._meta?.[RECEIPT_KEY], "the call has no receipt");
await client.close();
await notary.close();
