import { PassThrough } from "node:stream";
import { Client } from "@modelcontextprotocol/client";
import { StdioServerTransport as Stdio1 } from "@modelcontextprotocol/sdk/server/stdio.js";
import { InMemoryTransport } from "@modelcontextprotocol/server";
import { StdioServerTransport as Stdio2, serveStdio } from "@modelcontextprotocol/server/stdio";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { notarize, TOKEN_KEY } from "../../src/service/mcp/index.ts";
import type { Notary } from "../../src/service/notary.ts";
import { CallRefused } from "../../src/service/refusal.ts";
import { testNotary } from "../support/notaries.ts";
import { type Either, gate, INFO, PATIENT, shop, shopState, summary, text, toolCall } from "./servers.ts";

afterEach(() => void vi.unstubAllEnvs());

describe.each([1, 2] as const)("SDK %i.x on stdio", (major) => {
  function pipes() {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const answers: Either[] = [];
    output.on("data", (line) => answers.push(JSON.parse(line)));
    const write = (message: object) => input.write(`${JSON.stringify(message)}\n`);
    async function ask(message: { id: unknown }) {
      write(message);
      return vi.waitUntil(() => answers.find(({ id }) => id === message.id), PATIENT);
    }
    return { transport: new (major === 1 ? Stdio1 : Stdio2)(input, output), answers, write, ask };
  }

  async function start(wrap = (notary: Notary) => notary) {
    const made = await testNotary();
    const state = shopState();
    const server = notarize(shop(major, state), wrap(made.notary));
    server.registerTool("meta", {}, (context: Either) =>
      text(JSON.stringify((context.mcpReq ?? context)._meta)),
    );
    const piped = pipes();
    await server.connect(piped.transport);
    return { ...made, ...state, ...piped, server };
  }

  /** The real notary, with something before each `finish`. */
  const beforeFinish =
    (before: () => Promise<void>) =>
    (notary: Notary): Notary => ({
      ...notary,
      async begin(request) {
        const call = await notary.begin(request);
        return { ...call, finish: (result) => before().then(() => call.finish(result)) };
      },
    });

  test("a cancelled handler that never returns gets its receipt without a restart", async () => {
    const { write, ask, ran, token, notary, receipts } = await start();
    vi.stubEnv("SELLO_TOKEN", token);
    write(toolCall(1, "slow"));
    await expect.poll(() => ran, PATIENT).toContain("slow");
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    write({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } });
    await ask({ jsonrpc: "2.0", id: 2, method: "ping" });
    vi.advanceTimersByTime(10 * 60_000);
    vi.useRealTimers();
    await expect.poll(() => notary.status().running, PATIENT).toBe(0);
    expect(await receipts()).toMatchObject([{ status: "error", outcome: "interrupted" }]);
  });

  test("a token in _meta counts only without SELLO_TOKEN, and the tool never sees it", async () => {
    const { ask, token, issue, receipts } = await start();
    const offered = issue();
    const _meta = { [TOKEN_KEY]: offered, kept: 1 };
    vi.stubEnv("SELLO_TOKEN", undefined);
    expect(await ask(toolCall(1, "meta"))).toMatchObject({
      error: { message: expect.stringContaining("SELLO_TOKEN"), data: { code: "token-missing" } },
    });
    expect(await ask(toolCall(2, "meta", { _meta }))).toMatchObject({ result: text('{"kept":1}') });
    vi.stubEnv("SELLO_TOKEN", "");
    expect(await ask(toolCall(3, "meta", { _meta }))).toHaveProperty("error");
    vi.stubEnv("SELLO_TOKEN", token);
    await ask(toolCall(4, "plain", { _meta }));
    expect(summary(await receipts([offered]))).toEqual(["mcp.tools/call.meta success"]);
    expect(summary(await receipts([token]))).toEqual(["mcp.tools/call.plain success"]);
  });

  test("the answer leaves only after its receipt is stored", async () => {
    const [reached, stored] = [gate(), gate()];
    const { token, write, ask, answers } = await start(
      beforeFinish(() => {
        reached.open();
        return stored.opened;
      }),
    );
    vi.stubEnv("SELLO_TOKEN", token);
    write(toolCall(1, "plain"));
    await reached.opened;
    await ask({ jsonrpc: "2.0", id: 2, method: "ping" } as Either);
    expect(answers).toHaveLength(1);
    stored.open();
    await expect.poll(() => answers[1], PATIENT).toMatchObject({ id: 1, result: text("no schema") });
  });

  test("a result whose receipt cannot be stored is withheld", async () => {
    const { token, ask } = await start(
      beforeFinish(() => Promise.reject(new CallRefused(503, "receipt-not-stored", "no"))),
    );
    vi.stubEnv("SELLO_TOKEN", token);
    const answer = await ask(toolCall(1, "plain"));
    expect(answer).toEqual({
      jsonrpc: "2.0",
      id: 1,
      error: expect.objectContaining({ data: { code: "receipt-not-stored" } }),
    });
  });

  test("a server that is closed and connected again gives one receipt a call", async () => {
    const { token, server, receipts } = await start();
    vi.stubEnv("SELLO_TOKEN", token);
    await server.close();
    const again = pipes();
    await server.connect(again.transport);
    await again.ask(toolCall(1, "plain"));
    expect(await receipts()).toHaveLength(1);
  });

  test("notarize fails loudly when called twice, too late, or on what it cannot see into", async () => {
    const { notary, server } = await start();
    const fresh = () => shop(major, shopState());
    const code = (code: string) => expect.objectContaining({ code });
    expect(() => notarize(server.server, notary)).toThrow(code("already-notarized"));
    const connected = fresh();
    await connected.connect(pipes().transport);
    expect(() => notarize(connected, notary)).toThrow(code("already-connected"));
    const changed = fresh();
    changed.server._requestHandlers = undefined;
    expect(() => notarize(changed, notary)).toThrow(code("sdk-unsupported"));
    expect(() => notarize(fresh(), Promise.resolve(notary) as Either)).toThrow(code("usage"));
  });
});

test("serveStdio gives receipts to a client of revision 2026-07-28", async ({ onTestFinished }) => {
  const { notary, token, receipts } = await testNotary();
  vi.stubEnv("SELLO_TOKEN", token);
  const [near, far] = InMemoryTransport.createLinkedPair();
  const state = shopState();
  serveStdio(() => notarize(shop(2, state), notary), { transport: far });
  const client = new Client(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  onTestFinished(() => client.close());
  await client.connect(near);
  expect(await client.callTool({ name: "plain" })).toMatchObject(text("no schema"));
  expect(summary(await receipts())).toEqual(["mcp.tools/call.plain success"]);
});

test("a 2.x server whose connect began before notarize runs no action", async () => {
  const { notary } = await testNotary();
  const state = shopState();
  const server = shop(2, state);
  const { connect } = server.server;
  notarize(server, notary);
  const [near, far] = InMemoryTransport.createLinkedPair();
  await connect.call(server.server, far);
  const client = new Client(INFO);
  await client.connect(near);
  await expect(client.callTool({ name: "pay", arguments: { to: "ann" } })).rejects.toThrow(/before notarize/);
  expect(state.ran).toEqual([]);
});
