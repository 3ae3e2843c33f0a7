import { describe, expect, test } from "vitest";
import { callHashes, currentCall, RECEIPT_KEY } from "../../src/service/mcp/index.ts";
import { Denied } from "../../src/service/refusal.ts";
import { hashHex } from "../support/notaries.ts";
import { start } from "./notarized.ts";
import { type Either, messagesOf, PATIENT, SETUPS, summary, text, toolCall } from "./servers.ts";

const TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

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
      "mcp.tools/call.pay denied request-id-in-use",
      "mcp.tools/call.slow success undelivered",
    ]);
    expect(rows[1].outputHash).toBe(hashHex(text("done late")));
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
    expect(summary(await receipts()).sort()).toEqual([
      "mcp.acme/poke success",
      "mcp.tools/call%2Epay success",
      "mcp.tools/call.pay denied request-id-missing",
      "mcp.tools/call.pay denied value-unhashable",
      expect.stringMatching(/^mcp.tools\/call.é{248} denied action-type-/),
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

  test("a rule that gives undefined for a missing claim denies", async () => {
    const authorize = ({ claims }: Either) => claims.scope?.includes("pay");
    const { callTool, ran } = await start(setup, { authorize });
    await expect(callTool({ name: "pay", arguments: { to: "eve" } })).rejects.toThrow("did not return true");
    expect(ran).toEqual([]);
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
