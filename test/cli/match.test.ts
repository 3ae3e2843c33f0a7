import { SendMessageRequest } from "@a2a-js/sdk";
import { expect, test } from "vitest";
import { toHex } from "../../src/crypto/bytes.ts";
import { type MatchContext, readingsOf, type Side } from "../../src/owner/evidence/match.ts";
import { hashRequest, hashResponse } from "../../src/service/http/hashes.ts";
import { callHashes } from "../../src/service/mcp/action.ts";
import { setUp } from "../evidence/directory.ts";
import { hashHex } from "../support/notaries.ts";

async function matches(file: unknown, side: Side, hash: string, context: MatchContext = {}) {
  const bytes =
    file instanceof Uint8Array ? file : Buffer.from(typeof file === "string" ? file : JSON.stringify(file));
  return (await readingsOf(bytes, side, context)).hashes.has(hash);
}

test.each([
  ['\ufeff{\r\n "b": 1.0e1,\r\n "a": "\\u00e9"\r\n}\r\n', { a: "é", b: 10 }, true],
  [Buffer.from('\ufeff{"a":1}', "utf16le"), { a: 1 }, true],
  [Uint8Array.of(0xff, 0, 1), Uint8Array.of(0xff, 0, 1), true],
  ["hello Ada\n", "hello Ada", true],
  ['{"a":2}', { a: 1 }, false],
  ['{"a":1000,"a":1}', { a: 1 }, false],
  ['{"a":1e999}', { a: null }, false],
  ['{"a":1,"_meta":{}}', { a: 1 }, false],
  ["", null, false],
])("a file matches a value in any spelling, and no other value (%#)", async (file, value, expected) => {
  expect(await matches(file, "output", hashHex(value), { actionType: "orders.create" })).toBe(expected);
});

test("an MCP call matches as its messages, its params and result, or a tool's arguments", async () => {
  const params = { name: "re.fund", arguments: { order: 7 } };
  const result = { content: [] };
  const error = { code: -32602, message: "no" };
  const { inputHash, outputHash } = callHashes({ method: "tools/call", params }, { result });
  const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { ...params, _meta: { a: 1 } } };
  const context = { actionType: "mcp.tools/call.re.fund" };
  for (const file of [request, params, params.arguments]) {
    expect(await matches(file, "input", inputHash, context)).toBe(true);
    expect(await matches(file, "input", inputHash, { actionType: "mcp.tasks/result.re.fund" })).toBe(true);
  }
  expect(await matches({ order: 8 }, "input", inputHash, context)).toBe(false);
  for (const file of [
    { jsonrpc: "2.0", id: 1, result },
    { ...result, _meta: {} },
  ])
    expect(await matches(file, "output", outputHash, context)).toBe(true);
  expect(await matches({ jsonrpc: "2.0", error }, "output", hashHex(error), context)).toBe(true);
});

test("an A2A call matches as it crossed the wire", async () => {
  const params = { message: { messageId: "m", role: "ROLE_USER", taskId: "", parts: [{ text: "hi" }] } };
  const hash = hashHex({
    method: "SendMessage",
    params: SendMessageRequest.toJSON(SendMessageRequest.fromJSON(params)),
  });
  const context = { actionType: "a2a.SendMessage" };
  for (const file of [params, { jsonrpc: "2.0", id: 1, method: "SendMessage", params }])
    expect(await matches(file, "input", hash, context)).toBe(true);
  const listing = hashHex({ method: "ListTasks", params: {} });
  expect(await matches({ other: 1 }, "input", listing, { actionType: "a2a.ListTasks" })).toBe(false);
  const stream = [{ result: { task: { id: "t" } } }, { error: { code: 1, message: "no" } }];
  const events = hashHex([{ task: { id: "t" } }, { error: { message: "no" } }]);
  expect(
    await matches(
      stream.map((event) => ({ jsonrpc: "2.0", ...event })),
      "output",
      events,
      context,
    ),
  ).toBe(true);
});

test("an HTTP body matches only with its request line, byte for byte", async () => {
  const hash = toHex(await hashRequest({ method: "POST", url: "/refunds?dry=1", body: '{"a":1}' }));
  const context = { actionType: "http.POST /refunds", request: "post https://shop.example/refunds?dry=1" };
  expect(await matches('{"a":1}', "input", hash, context)).toBe(true);
  expect(await matches('{"a": 1}', "input", hash, context)).toBe(false);
  expect(await matches('{"a":1}', "input", hash, { actionType: context.actionType })).toBe(false);
});

test("match finds the one receipt that commits to both files, from evidence or a hash", async () => {
  const { notary, token, receipts, run, save } = await setUp();
  const double = notary.wrap("double", ({ n }: { n: number }) => ({ n: 2 * n }));
  for (const n of [1, 3]) await double({ n }, { token });
  const call = await notary.begin({ token, actionType: "http.GET /x", input: null });
  const outputHash = await hashResponse({ status: 404, body: "gone" });
  await call.finish({ status: "error", outputHash, fields: { "http.status": "404" } });
  const [first] = await receipts();
  for (const n of [1, 2, 6]) save(`${n}.json`, `{ "n": ${n} }\n`);
  save("body", "gone");
  save("zero", new Uint8Array(32));
  await run("evidence", "--all");

  const [both, crossed, http, hash, zero, usage] = await Promise.all([
    run("match", "evidence.json", "--input", "1.json", "--output", "2.json"),
    run("match", "evidence.json", "--input", "1.json", "--output", "6.json"),
    run("match", "evidence.json", "--output", "body"),
    run("match", "--hash", first.inputHash.toUpperCase(), "--input", "1.json", "--json"),
    run("match", "--hash", "0".repeat(64), "--output", "zero"),
    run("match", "evidence.json"),
  ]);
  expect([both, crossed, http, hash, zero, usage].map(({ code }) => code)).toEqual([0, 3, 0, 0, 3, 2]);
  expect(both.stdout).toContain(`#${first.index}: double, success`);
  expect(JSON.parse(hash.stdout).matches).toBe(true);
  expect(zero.stdout).toContain("the hash is zero");
});
