// Calls examples/mcp-server.ts with the token that `sello dev` issued, and prints what the receipt must hold.
import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { callHashes, RECEIPT_KEY } from "sello-receipts/mcp";

const url = new URL(process.argv[2] ?? "http://127.0.0.1:8080/mcp");
const token = readFileSync(`${process.env.SELLO_DIR ?? ".sello"}/token.jwt`, "utf8").trim();
const client = new Client({ name: "agent", version: "1.0.0" });
await client.connect(
  new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
);

const params = { name: "refund", arguments: { order: 7, amount: 20 } };
const result = await client.callTool(params);
const hashes = callHashes({ method: "tools/call", params }, { result });
console.log(
  JSON.stringify({ content: result.content, receipt: result._meta?.[RECEIPT_KEY], ...hashes }, null, 2),
);
await client.close();
