import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { hashArgs, touches, verifyChain, withConarium } from "../../src/conarium/index.ts";
import type { SelloError } from "../../src/error.ts";
import { currentCall, notarize, TOKEN_KEY } from "../../src/service/mcp/index.ts";
import { Denied } from "../../src/service/refusal.ts";
import { testNotary } from "../support/notaries.ts";
import { tempDir } from "../support/temp-dir.ts";

async function start() {
  const made = await testNotary();
  const path = join(tempDir(), "chain.jsonl");
  const reported: SelloError[] = [];
  const options = {
    path,
    key: made.keys.service,
    source: "shop",
    onError: (error: SelloError) => reported.push(error),
  };
  const notary = await withConarium(made.notary, options);
  onTestFinished(() => notary.close(0));
  const chain = () =>
    readFileSync(path, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { ...made, notary, path, chain, reported };
}

test("a wrapped call has both receipts on disk when it returns, and one pins the other", async () => {
  const { notary, issue, chain, receipts } = await start();
  const list = notary.wrap("orders.list", (input: { page: number }, call) => {
    input.page++;
    touches(call, "public.orders");
    touches(call, "customers", "public.orders");
    return "rows";
  });
  expect(await list({ page: 1 }, { token: issue({ claims: { sub: "agent-7" } }) })).toBe("rows");
  expect(notary.status().running).toBe(0);
  const [written] = chain();
  expect(written).toMatchObject({
    actor: { id: "agent-7" },
    request: { tool: "query", target: "shop", argsHash: hashArgs({ page: 1 }) },
    dataRefs: [
      { source: "shop", object: "public.orders" },
      { source: "shop", object: "customers" },
    ],
    outcome: { status: "complete" },
  });
  expect(await receipts()).toMatchObject([
    {
      fields: {
        "db.tables": ["public.orders", "customers"],
        "conarium.chain": { seq: 1, hash: written.chain.hash },
      },
    },
  ]);
});

test("an MCP tool's tables reach both receipts, and a tool that names none is left out of the chain", async () => {
  const { notary, token, chain, receipts } = await start();
  const info = { name: "shop", version: "1.0.0" };
  const server = notarize(new McpServer(info), notary);
  server.registerTool("hello", {}, () => ({ content: [] }));
  server.registerTool("orders", {}, (context) => {
    touches(currentCall(context), "public.orders");
    return { content: [] };
  });
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client(info);
  await Promise.all([server.connect(far), client.connect(near)]);
  onTestFinished(() => client.close());
  for (const name of ["hello", "orders"]) await client.callTool({ name, _meta: { [TOKEN_KEY]: token } });
  const written = chain();
  const [, second] = await receipts();
  expect(second?.fields["db.tables"]).toEqual(["public.orders"]);
  expect(written).toMatchObject([{ request: { argsHash: `sha256:${second?.inputHash}` } }]);
});

test("a handler that throws or denies says so in both receipts", async () => {
  const { notary, token, chain, receipts } = await start();
  for (const thrown of [new Error("lost"), new Denied()]) {
    const call = notary.wrap("orders.list", () => {
      throw thrown;
    });
    await expect(call(null, { token, fields: { "db.tables": ["orders"] } })).rejects.toBe(thrown);
  }
  expect(chain()).toMatchObject([
    { outcome: { status: "error" }, policy: { decision: "allow" } },
    { outcome: { status: "denied" }, policy: { decision: "deny" } },
  ]);
  expect(await receipts()).toMatchObject([{ status: "error" }, { status: "denied" }]);
});

test("calls at once, each finished twice, make one chain that verifies", async () => {
  const { notary, token, path, keys } = await start();
  await Promise.all(
    Array.from({ length: 40 }, async () => {
      const call = await notary.begin({ token, actionType: "read", fields: { "db.tables": "orders" } });
      const [first, second] = await Promise.all([call.finish({ status: "success" }), call.fail(new Error())]);
      expect(second).toBe(first);
    }),
  );
  expect(await verifyChain(path, { pubkey: [keys.service] })).toMatchObject({ ok: true, count: 40 });
});

test("the result is withheld if the chain cannot take its receipt, and the owner still gets one", async () => {
  const { notary, token, path, receipts, reported } = await start();
  appendFileSync(path, "not a receipt\n");
  const list = notary.wrap("orders.list", (_input, call) => touches(call, "orders"));
  await expect(list(null, { token })).rejects.toMatchObject({ status: 503, code: "receipt-not-stored" });
  expect(reported).toMatchObject([{ message: expect.stringContaining(path) }]);
  expect(await receipts()).toMatchObject([
    { fields: { "db.tables": ["orders"], "sello.outcome": "undelivered" } },
  ]);
});

test("an author's mistakes are named", async () => {
  const { notary } = await testNotary();
  await expect(withConarium(notary, { path: join(tempDir(), "chain.jsonl") } as never)).rejects.toThrow(
    /a key/,
  );
  expect(() => touches({} as never, "orders")).toThrow(/currentCall/);
  expect(() => touches({ fields: {} }, "")).toThrow(/names of tables/);
});
