import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { addCanaryTools } from "../../src/canary/index.ts";
import { touches, verifyChain, withConarium } from "../../src/conarium/index.ts";
import { hashArgs } from "../../src/conarium/receipt.ts";
import type { SelloError } from "../../src/error.ts";
import { currentCall, notarize, TOKEN_KEY } from "../../src/service/mcp/index.ts";
import type { Notary } from "../../src/service/notary.ts";
import { Denied } from "../../src/service/refusal.ts";
import { read, testCanary, toolJson } from "../canary/probing.ts";
import { servedLog } from "../support/logs.ts";
import { testDirectory, testNotary } from "../support/notaries.ts";
import { startProgram } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

const chainIn = (path: string) =>
  readFileSync(path, "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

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
  return { ...made, notary, path, chain: () => chainIn(path), reported };
}

const INFO = { name: "shop", version: "1.0.0" };

function shopServer(notary: Notary) {
  const server = notarize(new McpServer(INFO), notary);
  server.registerTool("orders", {}, (context) => {
    touches(currentCall(context), "public.orders");
    return { content: [] };
  });
  return server;
}

/** Gives the means to call a tool from a real client. */
async function connect(server: McpServer, token: string) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client(INFO);
  await Promise.all([server.connect(far), client.connect(near)]);
  onTestFinished(() => client.close());
  return (name: string) => client.callTool({ name, _meta: { [TOKEN_KEY]: token } });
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
  const server = shopServer(notary);
  server.registerTool("hello", {}, () => ({ content: [] }));
  const call = await connect(server, token);
  for (const name of ["hello", "orders"]) await call(name);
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

test("the chain's pin stays in a receipt whose other fields fill it", async () => {
  const { notary, token, receipts } = await start();
  await notary.wrap("orders.list", (_input, call) => {
    touches(call, "orders");
    call.fields.note = "x".repeat(8100);
  })(null, { token });
  expect(await receipts()).toMatchObject([{ fields: { "conarium.chain": { seq: 1 } } }]);
});

test("the notary is still an anchor", async () => {
  const { notary, issue } = await start();
  const token = issue({ heartbeats: { anchors: [notary.service], interval: 60 } });
  expect(await notary.anchor(token)).toMatchObject({ service: notary.service, interval: 60 });
  expect(notary.status().anchored).toBe(1);
});

test("one notary keeps the chain and serves a canary", async () => {
  const { notary, token, chain, receipts } = await start();
  const { canary } = await testCanary({ notary });
  const call = await connect(addCanaryTools(shopServer(notary), canary), token);
  await read(toolJson((await call("canary_issue")) as never).url);
  await call("orders");
  expect(chain()).toHaveLength(1);
  expect((await receipts()).map((row) => [row.actionType, "conarium.chain" in row.fields])).toEqual([
    ["canary.issue", false],
    ["mcp.tools/call.canary_issue", false],
    ["canary.fetch", false],
    ["mcp.tools/call.orders", true],
  ]);
});

test("over HTTP, a service that is killed keeps both receipts of each answered call, and its chain goes on", async () => {
  const { dir, token, keys, report, receipts } = await testDirectory(await servedLog());
  const path = join(dir, "chain.jsonl");
  async function run() {
    const service = startProgram(join(import.meta.dirname, "hooked-service.ts"), [dir, path]);
    const [, url] = await service.printed(/listening on (\S+)/);
    const headers = { authorization: `Bearer ${token}` };
    const post = async (what: string, body: string) =>
      (await fetch(`${url}/${what}`, { method: "POST", headers, body })).text();
    return { ...service, post };
  }
  const first = await run();
  const hung = first.post("hang", "").catch(() => "cut off");
  await first.printed(/hanging/);
  const bodies = Array.from({ length: 8 }, (_, i) => `order ${i}`);
  expect(await Promise.all(bodies.map((body) => first.post("orders", body)))).toEqual(bodies);
  await first.kill();
  expect(await hung).toBe("cut off");
  await (await run()).post("orders", "again");

  await expect.poll(async () => (await report()).events.length, { timeout: 20_000 }).toBe(10);
  const rows = await receipts();
  expect(rows.filter((row) => !row.fields["conarium.chain"])).toMatchObject([
    { actionType: "http.POST /hang", fields: { "sello.outcome": "interrupted" } },
  ]);
  expect(await verifyChain(path, { pubkey: [keys.service] })).toMatchObject({ ok: true, count: 9 });
  for (const { chain, request } of chainIn(path))
    expect(rows.find((row) => `sha256:${row.inputHash}` === request.argsHash)).toMatchObject({
      fields: { "conarium.chain": { seq: chain.seq, hash: chain.hash } },
    });
});

test("an author's mistakes are named", async () => {
  const { notary } = await testNotary();
  await expect(withConarium(notary, { path: join(tempDir(), "chain.jsonl") } as never)).rejects.toThrow(
    /a key/,
  );
  expect(() => touches({} as never, "orders")).toThrow(/currentCall/);
  expect(() => touches({ fields: {} }, "")).toThrow(/names of tables/);
});
