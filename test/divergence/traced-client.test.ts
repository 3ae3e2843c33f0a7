import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { paymentTools } from "../../cli/demo/services.ts";
import { startTracer } from "../../cli/demo/tracer.ts";
import { listen } from "../../src/io/listen.ts";
import { diverge, parseTraces } from "../../src/owner/index.ts";
import { notarize } from "../../src/service/mcp/index.ts";
import { setUp } from "../evidence/directory.ts";
import { otlp } from "./accounts.ts";

type Span = { traceId: string; spanId: string; kind: number; name: string };

/** A real client and server, both traced by their SDK. `wrap` adds a framework's span, with the payloads. */
async function tracedRun({ wrap = true } = {}) {
  const directory = await setUp();
  const tracer = startTracer();
  onTestFinished(tracer.stop);
  const mcp = createMcpHandler(() => {
    const server = new McpServer({ name: "payments", version: "1" }, { openTelemetry: true });
    paymentTools(server);
    server.registerResource("terms", "terms://all", {}, ({ href }) => ({
      contents: [{ uri: href, text: "none" }],
    }));
    return notarize(server, directory.notary);
  });
  const listener = await listen({ fetch: (request) => mcp.fetch(request) });
  onTestFinished(listener.close);
  const client = new Client({ name: "agent", version: "1" }, { openTelemetry: true });
  const requestInit = { headers: { authorization: `Bearer ${directory.token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", listener.url), { requestInit }));
  await client.listTools();
  function call(name: string, args: Record<string, unknown>) {
    const send = () => client.callTool({ name, arguments: args });
    return (wrap ? tracer.tool(name, args, send) : send()).catch(() => {});
  }
  await call("refund", { order: 7, euros: 1 });
  await call("refund", { order: 7, euros: 2 });
  await Promise.all([1, 2, 3].map(() => call("refund", { order: 7, euros: 3 })));
  await call("refund", { order: 99, euros: 4 });
  await call("refund", { order: 7, euros: 9000 });
  await call("refund", { order: "seven" });
  await call("unknown", {});
  await client.readResource({ uri: "terms://all" });
  await client.close();
  const report = await directory.report();
  const text = await tracer.export();
  const spans: Span[] = JSON.parse(text).resourceSpans[0].scopeSpans.flatMap(({ spans }) => spans);
  return { ...directory, report, text, spans };
}

const replaced = (span: Span, from: string, to: string): Span =>
  JSON.parse(JSON.stringify(span).replace(from, to));

test("an honest run has no finding, and a deleted, an invented and an edited span have exactly theirs", async () => {
  const { text, spans, save, run } = await tracedRun();
  expect(new Set(spans.map(({ kind }) => kind))).toEqual(new Set([1, 2, 3]));
  save("honest.json", text);
  const spanWith = (words: string) => spans.find((span) => JSON.stringify(span).includes(words)) as Span;
  const [first, deleted, edited] = [
    spanWith("refunded 1 "),
    spanWith("refunded 2 "),
    spanWith("no order 99"),
  ];
  const doctored = spans
    .filter(({ traceId }) => traceId !== deleted.traceId)
    .map((span) => (span === edited ? replaced(span, ":99", ":98") : span));
  doctored.push({ ...replaced(first, ":7", ":8"), spanId: "1".repeat(16) });
  save("doctored.jsonl", doctored.map((span) => JSON.stringify(otlp(span))).join("\n"));

  const [honest, json, plain] = await Promise.all([
    run("diverge", "honest.json", "honest.json"),
    run("diverge", "doctored.jsonl", "--json"),
    run("diverge", "doctored.jsonl"),
  ]);
  expect(honest).toMatchObject({ code: 0, stderr: "" });
  expect(honest.stdout).toContain(
    "10 agreed, 0 hidden, 0 claimed, 0 altered, 0 cannot tell. Paired 10 by trace context.\nNo divergence found.",
  );
  expect([json.code, plain.code]).toEqual([3, 3]);
  expect(JSON.parse(json.stdout)).toMatchObject({
    verdict: "found",
    hidden: [{ name: "refund", receipt: { status: "success" } }],
    claimed: [{ name: "refund", span: { spanId: "1".repeat(16), file: "doctored.jsonl" } }],
    altered: [{ span: { traceId: edited.traceId }, pairedBy: "trace-context", differs: ["input"] }],
    cannotTell: [],
    agreed: { length: 8 },
    lookup: { verdict: "verified" },
  });
  expect(plain.stdout).toMatch(
    /^Hidden.*\n.*no span.*\n.*look alike.*\n\nClaimed.*\n.*no receipt.*\n.*look alike.*\n\nAltered.*\n.*the input differs/,
  );
});

test("the SDKs' own spans are enough, from the client, the server or both", async () => {
  const { report, spans } = await tracedRun({ wrap: false });
  const of = (kept: Span[], found = report) => diverge(found, parseTraces({ trace: otlp(...kept) }));
  const client = spans.filter(({ kind }) => kind === 3);
  for (const kept of [spans, client, spans.filter(({ kind }) => kind === 2)])
    expect(of(kept)).toMatchObject({ verdict: "verified", cannotTell: [], paired: { "trace-context": 10 } });

  const [first, deleted, , , , failed] = client.filter(({ name }) => name === "tools/call refund") as Span[];
  const doctored = client.filter((span) => span !== deleted && span !== failed);
  doctored.push({ ...(first as Span), spanId: "1".repeat(16) }, {
    ...replaced(failed as Span, "error.type", "x"),
    status: {},
  } as Span);
  const invented = { span: { spanId: "1".repeat(16) } };
  const atOnce = {
    hidden: [{ receipt: { status: "success" } }],
    altered: [{ span: { spanId: failed?.spanId }, differs: ["status"] }],
  };
  // These spans hold no result, so nothing says which replica the invented one's receipt would come from.
  expect(of(doctored)).toMatchObject({
    ...atOnce,
    claimed: [],
    cannotTell: [{ ...invented, reason: "too-recent" }],
  });
  const asOf = new Date(Date.now() + 600_000).toISOString();
  const later = { ...report, logs: report.logs.map((log) => ({ ...log, asOf })) };
  expect(of(doctored, later)).toMatchObject({ ...atOnce, claimed: [invented], cannotTell: [] });
});
