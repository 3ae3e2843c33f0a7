import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { guardNode } from "../../src/service/http/index.ts";
import { callHashes, notarize, RECEIPT_KEY, TOKEN_KEY } from "../../src/service/mcp/index.ts";
import { hashHex, SERVICE, testNotary } from "../support/notaries.ts";
import { start } from "./notarized.ts";
import {
  bearer,
  connectClient,
  type Either,
  INFO,
  listenerFor,
  messagesOf,
  PATIENT,
  post,
  SETUPS,
  serve,
  shop,
  shopState,
  summary,
  text,
  toolCall,
} from "./servers.ts";

describe.each(SETUPS)("$name", (setup) => {
  test("each action has one receipt, whose hashes the client can recompute", async () => {
    const { client, callTool, receipts } = await start(setup);
    await client.listTools();
    const expected = [];
    const tool = (name: string, args?: object) => ({
      method: "tools/call",
      params: { name, arguments: args },
    });
    for (const [request, actionType, status] of [
      [tool("pay", { to: "  ann ", stripped: 1 }), "mcp.tools/call.pay", "success"],
      [tool("plain"), "mcp.tools/call.plain", "success"],
      [tool("dated"), "mcp.tools/call.dated", "success"],
      [tool("fails"), "mcp.tools/call.fails", "error"],
      [tool("misshapen"), "mcp.tools/call.misshapen", "error"],
      [tool("pay", { to: 7 }), "mcp.tools/call.pay", "error"],
      [{ method: "resources/read", params: { uri: "note://a" } }, "mcp.resources/read", "success"],
      [{ method: "prompts/get", params: { name: "greet" } }, "mcp.prompts/get.greet", "success"],
    ] as const) {
      const send = {
        "tools/call": callTool,
        "resources/read": client.readResource,
        "prompts/get": client.getPrompt,
      };
      const result = await send[request.method as "tools/call"].call(client, request.params);
      expect(result._meta[RECEIPT_KEY]).toMatchObject({ service: SERVICE, seq: expected.length + 1 });
      expected.push({ actionType, status, ...callHashes(request, { result }) });
    }
    const rows = await receipts();
    expect(rows).toMatchObject(expected);
    expect(rows.filter(({ outcome }) => outcome)).toEqual([]);
    // The reference implementation's input, spelled out.
    const params = { name: "pay", arguments: { to: "  ann ", stripped: 1 } };
    expect(rows[0].inputHash).toBe(hashHex({ method: "tools/call", params }));
  });

  test("an unknown tool is an error, and a thrown Denied is a denial", async () => {
    const { client, callTool, receipts } = await start(setup);
    await callTool({ name: "absent" }).catch(() => {});
    expect(await callTool({ name: "denies" })).toMatchObject({ isError: true, ...text("too much") });
    await expect(client.readResource({ uri: "note://secret" })).rejects.toThrow(/denies/);
    expect(summary(await receipts())).toEqual([
      "mcp.tools/call.absent error",
      "mcp.tools/call.denies denied over-limit",
      "mcp.resources/read denied policy-denied",
    ]);
  });

  test("nothing runs without a valid token, and a refused authentic one gets a denied receipt", async () => {
    const { url, token, issue, ran, receipts } = await start(setup);
    const params = { name: "pay", arguments: { to: "ann" }, _meta: { [TOKEN_KEY]: token } };
    for (const [given, code] of [
      [undefined, "token-missing"],
      [issue({ lifetimeSeconds: -3600 }), "token-expired"],
    ]) {
      const { callTool } = await connectClient(setup, url, given);
      await expect(callTool(params)).rejects.toMatchObject({ data: { code } });
    }
    expect(ran).toEqual([]);
    expect(summary(await receipts())).toEqual(["mcp.tools/call.pay denied token-expired"]);
  });

  test("after a hang-up the receipt holds the real result, as undelivered, and the time of its end", async () => {
    const { post, callTool, seen, release, begun, settled, receipts } = await start(setup);
    const abort = new AbortController();
    const { signal } = abort;
    const asked =
      "modern" in setup
        ? callTool({ name: "slow" }, { signal })
        : messagesOf(post(toolCall(9, "slow"), { signal }));
    await begun();
    abort.abort();
    await asked.catch(() => {});
    await expect.poll(() => seen.hangUps, PATIENT).toBe(1);
    const releasedAt = Date.now();
    release.open();
    await settled();
    const rows = await receipts();
    expect(rows).toMatchObject([
      { status: "success", outcome: "undelivered", outputHash: hashHex(text("done late")) },
    ]);
    expect(Date.parse(rows[0].timestamp)).toBeGreaterThanOrEqual(releasedAt - (releasedAt % 1000));
  });
});

test("a call whose answer the SDK diverts to a task's queue still gets its receipt", async () => {
  const { post, receipts } = await start(SETUPS[2]);
  const _meta = { "io.modelcontextprotocol/related-task": { taskId: "any" } };
  await post(toolCall(1, "plain", { _meta }));
  await expect
    .poll(async () => summary(await receipts()), PATIENT)
    .toEqual(["mcp.tools/call.plain success undelivered"]);
});

test("each input-required round has a receipt, and the retry's hash covers the answers", async () => {
  const requestedSchema = z.object({ sure: z.boolean() });
  const { client, callTool, receipts } = await start(
    SETUPS[5],
    {},
    (server) =>
      server.registerTool("deploy", {}, (context: Either) =>
        acceptedContent(context.mcpReq.inputResponses, "ok")
          ? text("deployed")
          : inputRequired({
              inputRequests: { ok: inputRequired.elicit({ message: "Sure?", requestedSchema }) },
              requestState: "s",
            }),
      ),
    { capabilities: { elicitation: { form: {} } } },
  );
  const accepted = { action: "accept", content: { sure: true } };
  client.setRequestHandler("elicitation/create", () => accepted);
  const result = await callTool({ name: "deploy" });
  const params = { name: "deploy", inputResponses: { ok: accepted }, requestState: "s" };
  expect(await receipts()).toMatchObject([
    {
      inputHash: hashHex({ method: "tools/call", params: { name: "deploy" } }),
      fields: { "mcp.result-type": "input_required" },
    },
    callHashes({ method: "tools/call", params }, { result }),
  ]);
});

test("the guard turns a missing token into an HTTP 401", async () => {
  const { notary, token, receipts } = await testNotary();
  const state = shopState();
  const listener = listenerFor(SETUPS[2], () => notarize(shop(1, state), notary));
  const { url } = await serve((req, res) => guardNode(notary)(req, res, () => listener(req, res)));
  const refused = await post(url, toolCall(1, "plain"));
  expect([refused.status, refused.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
  await messagesOf(post(url, toolCall(1, "plain"), { headers: bearer(token) }));
  expect(summary(await receipts())).toEqual(["mcp.tools/call.plain success"]);
});

test("the credential that the author's middleware accepted is the receipt's, and reaches the tool", async () => {
  const { notary, token, issue, receipts } = await testNotary();
  const listener = listenerFor(SETUPS[2], () => {
    const server = notarize(new McpServer(INFO), notary);
    server.registerTool("who", {}, ({ authInfo }) => text(`${authInfo?.clientId}`));
    return server;
  });
  const { url } = await serve((req, res) =>
    listener(Object.assign(req, { auth: { token, clientId: "ann" } }), res),
  );
  expect(await messagesOf(post(url, toolCall(1, "who"), { headers: bearer(issue()) }))).toMatchObject([
    { result: text("ann") },
  ]);
  expect(await receipts([token])).toHaveLength(1);
});
