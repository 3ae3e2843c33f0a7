import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
  ResourceUpdatedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test } from "vitest";
import { callHashes, RECEIPT_KEY } from "../../src/service/mcp/index.ts";
import { servedLog } from "../support/logs.ts";
import { testDirectory } from "../support/notaries.ts";
import { CLI, FROM_SOURCE, sello, startProgram, startSello } from "../support/processes.ts";
import { bearer, type Either, gate, INFO, PATIENT } from "./servers.ts";

const EVERYTHING = createRequire(import.meta.url).resolve(
  "@modelcontextprotocol/server-everything/dist/index.js",
);
const DOCUMENT = "demo://resource/static/document/architecture.md";

// Those left out reach the network, print the environment, or answer with the time.
const TOOLS = {
  echo: { message: "héllo \u2028 🙂" },
  "get-sum": { a: 2, b: 3.5 },
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-resource-links": { count: 2 },
  "get-structured-content": { location: "Chicago" },
  "get-tiny-image": {},
  "get-roots-list": {},
  "trigger-sampling-request": { prompt: "hi" },
  "trigger-elicitation-request": {},
  absent: {},
};

/** Uses every kind of feature, and gives all that the client saw and the receipts that it can expect. */
async function tour(transport: Either) {
  const client: Either = new Client(INFO, { capabilities: { sampling: {}, elicitation: {}, roots: {} } });
  onTestFinished(() => client.close());
  const errors: string[] = [];
  client.onerror = (error: Error) => errors.push(error.message);
  client.setRequestHandler(CreateMessageRequestSchema, () => ({
    model: "m",
    role: "assistant",
    content: { type: "text", text: "sampled" },
  }));
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///project" }] }));
  const updated = gate();
  client.setNotificationHandler(ResourceUpdatedNotificationSchema, updated.open);
  await client.connect(transport);

  const seen: unknown[] = [client.getServerCapabilities(), await client.ping()];
  const expected: object[] = [];
  async function act(
    method: string,
    params: Either,
    send: (params: object) => Promise<Either>,
    compare = true,
  ) {
    const { _meta: { [RECEIPT_KEY]: _, ...meta } = {} as Either, ...result } = await send.call(
      client,
      params,
    );
    if (compare) seen.push({ result, meta });
    const actionType = `mcp.${method}${params.name ? `.${params.name}` : ""}`;
    expected.push({
      actionType,
      status: result.isError ? "error" : "success",
      ...callHashes({ method, params }, { result }),
    });
  }

  await expect
    .poll(async () => (await client.listTools()).tools.map(({ name }: Either) => name), PATIENT)
    .toContain("get-roots-list");
  seen.push(await client.listTools(), await client.listPrompts(), await client.listResources());
  for (const [name, args] of Object.entries(TOOLS))
    await act("tools/call", { name, arguments: args }, client.callTool);
  let progress = 0;
  await act(
    "tools/call",
    { name: "trigger-long-running-operation", arguments: { duration: 0.2, steps: 4 } },
    (params) => client.callTool(params, undefined, { onprogress: () => progress++ }),
  );
  expect(progress).toBeGreaterThan(0);
  await act("resources/read", { uri: DOCUMENT }, client.readResource);
  await act("prompts/get", { name: "args-prompt", arguments: { city: "Oslo" } }, client.getPrompt);
  const completing = {
    ref: { type: "ref/prompt", name: "completable-prompt" },
    argument: { name: "department", value: "E" },
  };
  await act("completion/complete", completing, client.complete);
  await act("resources/subscribe", { uri: DOCUMENT }, client.subscribeResource);
  const toggle = () =>
    act("tools/call", { name: "toggle-subscriber-updates", arguments: {} }, client.callTool, false);
  await toggle();
  await updated.opened;
  await toggle();

  const params = { name: "simulate-research-query", arguments: { topic: "logs" } };
  expected.push({ actionType: `mcp.tools/call.${params.name}`, status: "success" });
  for await (const { type, result, error } of client.experimental.tasks.callToolStream(params)) {
    if (error) throw error;
    if (type !== "result") continue;
    seen.push(result.content);
    expected.push({
      actionType: `mcp.tasks/result.${params.name}`,
      ...callHashes({ method: "tools/call", params }, { result }),
    });
  }
  await transport.terminateSession?.();
  seen.push(errors.filter((message) => !/progress notification for an unknown token/.test(message)));
  await client.close();
  return { seen, expected };
}

type Directory = Awaited<ReturnType<typeof testDirectory>>;

async function compare({ receipts, dir, token }: Directory, bare: Either, proxied: Either) {
  const [without, through] = await Promise.all([tour(bare), tour(proxied)]);
  expect(through.seen).toEqual(without.seen);
  expect(through.expected).toHaveLength(19);
  await expect.poll(() => receipts(), PATIENT).toMatchObject(through.expected);
  writeFileSync(join(dir, "token.jwt"), token);
  const { code, stdout } = await sello(["reconstruct", "--json", "--dir", dir]);
  const calls = JSON.parse(stdout).events.reduce((sum: number, { count }: Either) => sum + count, 0);
  expect({ code, calls }).toEqual({ code: 0, calls: 19 });
}

test("server-everything behaves the same behind the stdio proxy, with one receipt a call", async () => {
  const directory = await testDirectory(await servedLog());
  const env = { SELLO_DIR: directory.dir, SELLO_TOKEN: directory.token };
  const run = (...args: string[]) =>
    new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" });
  await compare(
    directory,
    run(EVERYTHING),
    run(...FROM_SOURCE, CLI, "proxy", "--", process.execPath, EVERYTHING),
  );
});

test("server-everything behaves the same behind the HTTP proxy, with one receipt a call", async () => {
  const directory = await testDirectory(await servedLog());
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(join(import.meta.dirname, "on-loopback.mjs"))}` };
  const [, port] = await startProgram(EVERYTHING, ["streamableHttp"], { env }).printed(
    /bound to port (\d+)\./,
  );
  const upstream = `http://127.0.0.1:${port}/mcp`;
  const proxy = startSello(["proxy", "--upstream", upstream, "--port", "0", "--dir", directory.dir]);
  const [, url] = await proxy.printed(/listening on (http:\/\/127\.0\.0\.1:\S+)\n/);
  const to = (url: string) =>
    new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: bearer(directory.token) } });
  await compare(directory, to(upstream), to(url));
  expect(await proxy.kill("SIGTERM")).toMatchObject({ code: 0, stderr: "" });
});
