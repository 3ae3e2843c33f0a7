import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

/** Calls the echo tool, and throws unless it echoes. */
export interface Caller {
  call(): Promise<void>;
  close(): unknown;
}

const INFO = { name: "bench", version: "1.0.0" };
const VERSION = "2025-11-25";
let calls = 0;

function echoing(
  send: (params: { name: string; arguments: { text: string } }) => Promise<string>,
): Caller["call"] {
  return async () => {
    const said = `call ${calls++}.`;
    const answer = await send({ name: "echo", arguments: { text: said } });
    if (!answer.includes(said)) throw new Error(`the call failed: ${answer}`);
  };
}

/** Plain HTTP. It costs so little that the server is what is measured. */
async function plainCaller(url: string, token: string): Promise<Caller> {
  const agent = new Agent({ keepAlive: true });
  const headers: Record<string, string> = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": VERSION,
  };
  let id = 0;
  const post = (method: string, params: object): Promise<IncomingMessage> =>
    new Promise((resolve, reject) => {
      request(url, { method: "POST", agent, headers }, resolve)
        .on("error", reject)
        .end(JSON.stringify({ jsonrpc: "2.0", id: id++, method, params }));
    });
  const opened = await post("initialize", { protocolVersion: VERSION, capabilities: {}, clientInfo: INFO });
  const session = opened.resume().headers["mcp-session-id"];
  if (session) headers["mcp-session-id"] = session as string;
  return { call: echoing((params) => post("tools/call", params).then(text)), close: () => agent.destroy() };
}

/** The SDK's client, as agents use it. It can cost more than the server, and so hide part of the difference. */
async function sdkCaller(url: string, token: string): Promise<Caller> {
  const client = new Client(INFO);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  // The transport gives all its requests one signal, on which Node's fetch piles up listeners and warns.
  const quiet: typeof fetch = (input, init) =>
    fetch(input, init?.method === "POST" ? { ...init, signal: null } : init);
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit, fetch: quiet }));
  return {
    call: echoing(async (params) => JSON.stringify((await client.callTool(params)).content)),
    close: () => client.close(),
  };
}

export const CALLERS = { plain: plainCaller, sdk: sdkCaller };

export async function callMany({ call }: Caller, count: number, inFlight: number): Promise<void> {
  let left = count;
  const worker = async (): Promise<void> => {
    while (left-- > 0) await call();
  };
  await Promise.all(Array.from({ length: inFlight }, worker));
}
