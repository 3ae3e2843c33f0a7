import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { guardNode } from "../../src/service/http/index.ts";
import {
  callHashes,
  currentCall,
  type NotarizeOptions,
  notarize,
  RECEIPT_KEY,
  TOKEN_KEY,
} from "../../src/service/mcp/index.ts";
import { Denied } from "../../src/service/refusal.ts";
import { hashHex, SERVICE, testNotary } from "../support/notaries.ts";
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
  type Setup,
  serve,
  shop,
  shopState,
  summary,
  text,
  toolCall,
} from "./servers.ts";

const TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

async function start(
  setup: Setup,
  options?: NotarizeOptions,
  extend?: (server: Either) => void,
  clientOptions = {},
) {
  const made = await testNotary();
  const state = shopState();
  const served = await serve(
    listenerFor(setup, () => {
      const server = notarize(shop(setup.major, state), made.notary, options);
      extend?.(server);
      return server;
    }),
  );
  const settled = () => expect.poll(() => made.notary.status().running, PATIENT).toBe(0);
  const begun = () => expect.poll(() => state.ran, PATIENT).toContain("slow");
  const connected = await connectClient(setup, served.url, made.token, clientOptions);
  return { ...made, ...state, ...served, ...connected, settled, begun };
}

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

describe.each([SETUPS[0], SETUPS[3]])("$name", (setup) => {
  test("a cancelled tool is told so, and what it went on to do is undelivered", async () => {
    const { callTool, signals, release, begun, settled, receipts } = await start(setup);
    const abort = new AbortController();
    const asked = callTool({ name: "slow" }, { signal: abort.signal }).catch(() => {});
    await begun();
    abort.abort();
    await asked;
    await expect.poll(() => signals[0].aborted, PATIENT).toBe(true);
    release.open();
    await settled();
    expect(await receipts()).toMatchObject([
      { status: "success", outcome: "undelivered", outputHash: hashHex(text("done late")) },
    ]);
  });

  test("a cancellation that overtakes its call stops it from running", async () => {
    const { post, ran, receipts } = await start(setup);
    const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 7 } };
    await post([toolCall(7, "pay", { arguments: { to: "ann" } }), cancel]);
    await expect
      .poll(async () => summary(await receipts()), PATIENT)
      .toEqual(["mcp.tools/call.pay error undelivered"]);
    expect(ran).toEqual([]);
  });

  test("a request that repeats an id in flight cannot answer for the first", async () => {
    const { post, ran, release, begun, settled, receipts } = await start(setup);
    await post(toolCall(7, "slow"));
    await begun();
    for (const repeat of [
      toolCall("7", "pay", { arguments: { to: "ann" } }),
      { jsonrpc: "2.0", id: 7, method: "ping" },
    ])
      expect(await messagesOf(post(repeat))).toMatchObject([
        { id: repeat.id, error: { data: { code: "request-id-in-use" } } },
      ]);
    release.open();
    await settled();
    const rows = await receipts();
    expect(summary(rows)).toEqual([
      "mcp.tools/call.slow success undelivered",
      "mcp.tools/call.pay denied request-id-in-use",
    ]);
    expect(rows[0].outputHash).toBe(hashHex(text("done late")));
    expect(ran).toEqual(["slow"]);
  });

  test("a batch runs in its order, with a receipt for each call", async () => {
    const { post, ran, receipts } = await start(setup);
    const names = ["a", "b", "c", "d"];
    const answers = await messagesOf(post(names.map((to) => toolCall(to, "pay", { arguments: { to } }))));
    expect(answers).toHaveLength(4);
    expect(ran).toEqual(names.map((to) => `pay ${to}`));
    expect(await receipts()).toHaveLength(4);
  });

  test("odd and custom messages get receipts that cannot pass for a tool's", async () => {
    const { post, ran, settled, receipts } = await start(setup, {}, ({ server }) => {
      server.fallbackRequestHandler = async () => ({ custom: true });
    });
    await messagesOf(post({ jsonrpc: "2.0", id: "a", method: "tools/call.pay" }));
    await post({ jsonrpc: "2.0", method: "acme/poke" });
    await post(toolCall(undefined, "pay", { arguments: { to: "ann" } }));
    await messagesOf(post(toolCall("b", "é".repeat(300))));
    await messagesOf(
      post(toolCall("c", "pay", { arguments: JSON.parse(`${'{"a":'.repeat(600)}1${"}".repeat(600)}`) })),
    );
    await messagesOf(post(toolCall("d", "\ud800\u001b[2J")));
    await settled();
    expect(summary(await receipts())).toEqual([
      "mcp.tools/call%2Epay success",
      "mcp.acme/poke success",
      "mcp.tools/call.pay denied request-id-missing",
      expect.stringMatching(/^mcp.tools\/call.é{248} denied action-type-/),
      "mcp.tools/call.pay denied value-unhashable",
      "mcp.tools/call.\ufffd\u001b[2J error",
    ]);
    expect(ran).toEqual([]);
  });

  test("each call in a session goes under its own token", async () => {
    const { post, callTool, token, issue, receipts } = await start(setup);
    const other = issue();
    await callTool({ name: "plain" });
    await messagesOf(post(toolCall("x", "fails"), { headers: { authorization: `bearer ${other}` } }));
    expect(summary(await receipts([token]))).toEqual(["mcp.tools/call.plain success"]);
    expect(summary(await receipts([other]))).toEqual(["mcp.tools/call.fails error"]);
  });

  test("a policy denies before the handler, and stops the call if it breaks", async () => {
    const { callTool, ran, receipts } = await start(setup, {
      async authorize({ params, fields }) {
        const { to } = params.arguments as { to: string };
        fields.to = to;
        if (to === "eve") throw new Denied("not her", "blocked");
        if (to === "bug") throw new Error("secret detail");
        return to !== "bob";
      },
    });
    const pay = (to: string) => callTool({ name: "pay", arguments: { to } });
    await expect(pay("eve")).rejects.toMatchObject({ data: { code: "blocked", [RECEIPT_KEY]: { seq: 1 } } });
    await expect(pay("bob")).rejects.toThrow(/denies/);
    await expect(pay("bug")).rejects.toThrow(/could not handle the call$/);
    await pay("ann");
    const rows = await receipts();
    expect(rows.map(({ status, fields }) => `${status} ${fields.to}`)).toEqual([
      "denied eve",
      "denied bob",
      "error bug",
      "success ann",
    ]);
    expect(ran).toEqual(["pay ann"]);
  });

  test("a tool registered later adds its fields, and traceparent is kept from _meta or the header", async () => {
    let server: Either;
    const { callTool, post, receipts } = await start(setup, {}, (made) => {
      server = made;
    });
    server.registerTool("late", {}, (context: object) => {
      currentCall(context).fields.order = 7;
      return text("ok");
    });
    await callTool({ name: "late", _meta: { traceparent: TRACE } });
    await messagesOf(post(toolCall("x", "late"), { headers: { traceparent: TRACE } }));
    const fields = { order: 7, "sello.traceparent": TRACE };
    expect(await receipts()).toMatchObject([{ fields }, { fields }]);
  });

  test("a result that changes while its receipt is stored goes out as it was hashed", async () => {
    const live = { n: 0 };
    const { callTool, receipts } = await start(setup, {}, (server) =>
      server.registerTool("live", {}, () => {
        setImmediate(() => live.n++);
        return { content: [], structuredContent: { live } };
      }),
    );
    const result = await callTool({ name: "live" });
    expect(await receipts()).toMatchObject([
      callHashes({ method: "tools/call", params: { name: "live" } }, { result }),
    ]);
  });

  test("a protocol error is hashed as it was sent", async () => {
    const { post, receipts } = await start(setup);
    const request = { jsonrpc: "2.0", id: "x", method: "acme/absent" } as const;
    const [answer] = await messagesOf(post(request));
    expect(await receipts()).toMatchObject([{ status: "error", ...callHashes(request, answer) }]);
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
