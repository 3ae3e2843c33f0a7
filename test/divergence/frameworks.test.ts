import { describe, expect, test } from "vitest";
import { diverge, parseTraces } from "../../src/owner/index.ts";
import { hashHex } from "../support/notaries.ts";
import { compared, gist, iso, lookup, receipt, START, span, tool } from "./accounts.ts";

// The shapes are those that langsmith 0.14, @langchain/mcp-adapters 2.0, @langfuse/otel 5.11 and
// OpenInference's LangChain instrumentation wrote for calls of examples/mcp-server.ts.

const DENIED = { status: "denied", outputHash: "0".repeat(64) };
const said = (text: string, more = {}) => ({ content: [{ type: "text", text }], ...more });
const pointer = (stream: string) => ({ "sello/receipt": { stream } });
const message = (content: string, status = "success", ...artifact: object[]) => ({
  output: {
    lc: 1,
    type: "constructor",
    id: ["langchain_core", "messages", "ToolMessage"],
    kwargs: {
      status,
      content,
      artifact: [...artifact, { type: "mcp_meta", data: pointer("a") }],
      tool_call_id: "c1",
    },
  },
});

describe("a refusal that was returned, so that the span's status is good", () => {
  test.each([
    ["an MCP result", said("over the limit", { isError: true })],
    ["a LangChain message", message("over the limit", "error")],
    ["a framework's text", "An error occurred while running the tool"],
    ["an object", { error: "over the limit" }],
  ])("agrees as %s", (_, result) => {
    expect(compared([receipt(10, DENIED)], [tool(10, { result })])).toEqual([]);
  });

  test.each([said("refunded"), message("refunded"), "refunded"])("is altered if told as %j", (result) => {
    expect(compared([receipt(10, DENIED)], [tool(10, { result })])).toEqual(["altered 10 status"]);
  });
});

test("a LangChain message is the whole result, unless its artifact has other blocks", () => {
  const structured = { type: "mcp_structured_content", data: { b: 1, a: 2 } };
  const served = [receipt(10, { result: said("done", { structuredContent: structured.data }) })];
  const told = (...given: Parameters<typeof message>) =>
    compared(served, [tool(10, { result: message(...given) })]);
  expect(told("done", "success", structured)).toEqual([]);
  expect(told("undone", "success", structured)).toEqual(["altered 10 output"]);
  expect(told("done", "success", { type: "resource" })).toEqual(["partial-payload 10"]);
});

test("the OpenTelemetry spans of Langfuse's SDK are calls", () => {
  const observed = (at: number, order: number, level: string | null = null) =>
    tool(at, {
      "gen_ai.operation.name": null,
      args: null,
      result: null,
      "langfuse.observation.type": "tool",
      "langfuse.observation.input": { order },
      "langfuse.observation.level": level,
    });
  const spans = [
    observed(10, 10),
    observed(20, 21),
    observed(30, 30, "ERROR"),
    span(40, { "langfuse.observation.type": "span" }),
  ];
  expect(compared([receipt(10), receipt(20), receipt(30)], spans)).toEqual([
    "altered 20 input",
    "altered 30 status",
  ]);
});

describe("a result of which only the text was kept", () => {
  const events = [receipt(10), receipt(20)];
  const told = (result: unknown) => compared(events, [tool(10, { result: "done" }), tool(20, { result })]);

  test.each(["undone", { refunded: 1 }])(
    "is altered as %j, once another text of the tool has matched",
    (result) => {
      expect(told(result)).toEqual(["altered 20 output"]);
    },
  );

  test.each(["do...", "one\ntwo", "x".repeat(128), "Error: no parser"])("cannot be told as %j", (result) => {
    expect(told(result)).toEqual(["partial-payload 20"]);
  });

  test("is not judged by another tool's", () => {
    const spans = [tool(10, { name: "book", result: "done" }), tool(20, { result: "undone" })];
    expect(compared([receipt(10, { name: "book" }), receipt(20)], spans)).toEqual(["partial-payload 20"]);
  });

  test("keeps its spacing under LangSmith's wrapper", () => {
    const text = '{"a": 1}';
    expect(compared([receipt(10, { result: said(text) })], [tool(10, { result: { output: text } })])).toEqual(
      [],
    );
  });
});

test("a wrapped function's shorter name is accused once a call under it has agreed in full", () => {
  const wrapped = (order: number) =>
    receipt(order, {
      actionType: "payments.refund",
      inputHash: hashHex({ order }),
      outputHash: hashHex({ paid: 1 }),
    });
  const spans = (result: object) => [
    tool(10, { result }),
    tool(20, { args: { order: 2 }, result }),
    tool(900, { result }),
  ];
  const events = [wrapped(10), wrapped(20)];
  expect(compared(events, spans({ paid: 1 }))).toEqual(["claimed 900", "altered 20 input"]);
  expect(compared(events, spans({ reworded: 1 }))).toEqual([
    "other-name 10",
    "other-name 20",
    "no-receipts 900",
  ]);
});

test.each([['{"a":1}'], [42], [{ content: "hello", type: "note" }]])(
  "a wrapped function's %j agrees",
  (result) => {
    const served = receipt(10, {
      actionType: "refund",
      inputHash: hashHex({ order: 10 }),
      outputHash: hashHex(result),
    });
    expect(compared([served], [tool(10, { result })])).toEqual([]);
  },
);

describe("a recent span with no receipt, between two that have one", () => {
  const of = (at: number, stream: string) => receipt(at, { fields: { "sello.stream": stream } });
  const fresh = (...events: object[]) =>
    lookup(events, { logs: [{ completeness: "proven", asOf: iso(40) }] });
  const one = fresh(of(10, "a"), of(30, "a"));
  const naming = (stream: string, name = "refund") => [
    tool(10),
    tool(20, { name, result: said("done", { _meta: pointer(stream) }) }),
    tool(30),
  ];

  test("waits if its result names a stream that the lookup lacks", () => {
    expect(compared(one, naming("b"))).toEqual(["too-recent 20"]);
  });

  test("is claimed if its result names a known stream, though no receipt has its tool's name", () => {
    expect(compared(one, naming("a", "wire"))).toEqual(["claimed 20"]);
  });

  test("waits if the service has replicas, or a grace is stated", () => {
    const spans = [10, 20, 30].map((at) => tool(at));
    expect(compared(fresh(of(10, "a"), of(30, "a"), of(35, "b")), [...spans, tool(35)])).toEqual([
      "too-recent 20",
    ]);
    expect(compared(one, spans, { graceMs: 60_000 })).toEqual(["too-recent 20"]);
  });
});

test("an export of some runs hides nothing between them, but one of lone calls does", () => {
  const run = (at: number, run_type: string, lasts: number) => ({
    id: `${at}`,
    trace_id: `${at}`,
    run_type,
    name: "refund",
    start_time: iso(at - lasts),
    end_time: iso(at + lasts),
    inputs: { order: at },
  });
  const report = lookup([receipt(10), receipt(50), receipt(90)]);
  const runs = parseTraces({ file: [run(10, "chain", 5), run(90, "chain", 5)] });
  expect(gist(diverge(report, runs))).toEqual(["hidden 10", "hidden 90", "outside-period 50"]);
  expect(diverge(report, runs, { from: START }).hidden).toHaveLength(3);
  const calls = parseTraces({ file: [run(10, "tool", 1), run(90, "tool", 1)] });
  expect(gist(diverge(report, calls))).toEqual(["hidden 50"]);
});
