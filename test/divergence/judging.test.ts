import { describe, expect, test } from "vitest";
import { diverge, parseTraces } from "../../src/owner/index.ts";
import {
  compared,
  context,
  DONE,
  gist,
  iso,
  lookup,
  otlp,
  receipt,
  request,
  START,
  span,
  tool,
} from "./accounts.ts";

const FAILED = { content: [{ type: "text", text: "no stock" }], isError: true };
const OTHER = "b".repeat(32);

describe("statuses and payloads", () => {
  const interrupted = { status: "error", outcome: "interrupted", outputHash: "0".repeat(64) };
  const python = {
    meta: null,
    content: [{ type: "text", text: "done", annotations: null }],
    structuredContent: null,
    isError: false,
  };
  test.each([
    [
      "an error told as a success",
      { status: "error", result: FAILED },
      { result: null },
      ["altered 10 status"],
    ],
    ["a success told as an error", {}, { result: null, "error.type": "tool_error" }, ["altered 10 status"]],
    [
      "an error's own words under a good status",
      { status: "error", result: FAILED },
      { result: "no stock" },
      [],
    ],
    ["a timeout of a call that succeeded", {}, { result: null, "error.type": "timeout" }, ["no-answer 10"]],
    [
      "a cancelled call that went on",
      { outcome: "undelivered" },
      { result: null, "error.type": "cancelled" },
      [],
    ],
    [
      "a failure of an interrupted call",
      interrupted,
      { result: null, "error.type": "connection_closed" },
      [],
    ],
    ["an edited input of an interrupted call", interrupted, { args: { order: 1 } }, ["altered 10 input"]],
    [
      "arguments in another order and spelling",
      { args: { a: 1, b: "é" } },
      { args: '{ "b": "\\u00e9", "a": 1.0 }' },
      [],
    ],
    ["no arguments, written as {}", { args: null }, { args: {} }, []],
    ["a result with _meta", {}, { result: { ...DONE, _meta: { a: 1 } } }, []],
    ["a result as Python writes it", {}, { result: python }, []],
    ["a masked argument", {}, { args: { order: "__REDACTED__" } }, ["partial-payload 10"]],
    ["a repeated member", {}, { args: '{"order":1,"order":10}' }, ["partial-payload 10"]],
    ["a Python repr", {}, { args: "{'order': 10}" }, ["partial-payload 10"]],
    ["only some of a result's text", {}, { result: "do" }, ["partial-payload 10"]],
    [
      "nesting that nothing can hash",
      {},
      { result: `${"[".repeat(1e5)}${"]".repeat(1e5)}` },
      ["partial-payload 10"],
    ],
  ])("%s", (_, served, told, expected) => {
    expect(compared([receipt(10, served)], [tool(10, told)])).toEqual(expected);
  });
});

test("a result invented around a request that was denied is altered", () => {
  const denial = receipt(10, { status: "denied", outputHash: "0".repeat(64) });
  const refused = request(10, { id: 11, parent: 10, "error.type": "-31000" });
  expect(compared([denial], [tool(10), refused])).toEqual(["altered 10 status"]);
  expect(compared([denial], [tool(10, { result: "Error: refused" }), refused])).toEqual([]);
});

describe("accusing only on evidence", () => {
  test("a receipt between two files is not hidden, unless one trace spans both", () => {
    const files = (trace: string) => parseTraces({ a: otlp(span(10)), b: otlp(span(90, { trace })) });
    expect(gist(diverge(lookup([receipt(50)]), files(OTHER)))).toEqual(["outside-period 50"]);
    expect(gist(diverge(lookup([receipt(50)]), files("a".repeat(32))))).toEqual(["hidden 50"]);
  });

  test("a receipt that names a given trace is hidden whatever its time", () => {
    expect(compared([receipt(5000, { fields: context(1) })], [])).toEqual(["hidden 5000"]);
  });

  test("a receipt that only the service's clock error brings into the period is not hidden", () => {
    expect(compared([receipt(20), receipt(130, { args: { order: 100 } })], [tool(100)])).toEqual([
      "outside-period 20",
    ]);
  });

  test("another trace's receipt is hidden only from an export of many traces, and only if sampled", () => {
    const [sampled, not] = [
      receipt(10, { fields: context(1, OTHER) }),
      receipt(10, { fields: context(1, OTHER, "00") }),
    ];
    const second = span(5, { trace: "c".repeat(32) });
    expect(compared([sampled], [])).toEqual(["other-trace 10"]);
    expect(compared([sampled], [second])).toEqual(["hidden 10"]);
    expect(compared([not], [second])).toEqual(["other-trace 10"]);
    expect(compared([not], [], { from: START })).toEqual(["hidden 10"]);
  });

  test("another agent's receipts are not this trace's to hide", () => {
    expect(compared([receipt(10), receipt(20, { tokenReference: "cd" }), receipt(30)], [tool(10)])).toEqual([
      "hidden 30",
      "other-agent 20",
    ]);
  });

  test("an HTTP call made inside a tool of the agent's own is not hidden, but a tool call there is", () => {
    const http = (at: number) => receipt(at, { actionType: "http.POST /refunds" });
    expect(compared([http(10), receipt(11), http(50)], [tool(10, { name: "pay", to: 12 })])).toEqual([
      "hidden 11",
      "hidden 50",
      "other-name 10",
      "no-receipts 10",
    ]);
  });

  test("the same tool at an address that gave no receipt is not claimed", () => {
    const at = (port: string) => ({ "server.address": "127.0.0.1", "server.port": port });
    expect(compared([receipt(10)], [tool(10, at("1")), tool(20, at("1")), tool(30, at("2"))])).toEqual([
      "claimed 20",
      "no-receipts 30",
    ]);
  });

  test("a server's own call to another is not the agent's claim", () => {
    const spans = [
      request(10),
      request(10, { id: 11, parent: 10, kind: 2 }),
      request(10, { id: 12, parent: 11 }),
    ];
    expect(compared([receipt(10, { fields: context(10) })], spans)).toEqual(["downstream 12"]);
  });

  test.each([
    ["a gap", { findings: [{ code: "gap", severity: "found" }] }],
    ["a rejected receipt", { rejectedCount: 1 }],
  ])("with %s, nothing is claimed, and what is hidden still is", (_, flaw) => {
    expect(compared(lookup([receipt(10)], flaw), [tool(500)])).toEqual([
      "hidden 10",
      "lookup-incomplete 500",
    ]);
  });

  test("a recent span is claimed once the stream that it names has a later receipt, or the grace is over", () => {
    const of = (stream: string) => ({ fields: { "sello.stream": stream } });
    const fresh = (...events: object[]) =>
      lookup(events, { logs: [{ completeness: "proven", asOf: iso(40) }] });
    const result = { ...DONE, _meta: { "sello/receipt": { stream: "a" } } };
    const spans = [tool(10), tool(20, { result }), tool(30)];
    expect(compared(fresh(receipt(10, of("a")), receipt(30, of("a"))), spans)).toEqual(["claimed 20"]);
    const unnamed = [tool(10), tool(20), tool(30)];
    expect(compared(fresh(receipt(10, of("a")), receipt(30, of("a"))), unnamed)).toEqual(["too-recent 20"]);
    const replicas = fresh(receipt(10, of("a")), receipt(30, of("b")));
    expect(compared(replicas, spans)).toEqual(["too-recent 20"]);
    expect(compared(replicas, spans, { graceMs: 10_000 })).toEqual(["claimed 20"]);
  });

  test("a span whose receipt is on its way is not held against an earlier run's", () => {
    const earlier = receipt(-20, { args: { order: 10 }, result: { content: [] } });
    const report = lookup([earlier], { logs: [{ completeness: "proven", asOf: iso(11) }] });
    expect(compared(report, [tool(10)])).toEqual(["too-recent -20"]);
  });
});
