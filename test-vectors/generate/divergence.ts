import { createHash } from "node:crypto";
import { type Case, refused, type Suite } from "./suite.ts";

const START = Date.UTC(2027, 0, 1, 12);
const [SHOP, BANK, LOG] = ["shop.example/mcp", "bank.example/mcp", "https://log.example/api"];
const TRACE = "0af7651916cd43dd8448eb211c80319c";
const HOUR = 3600;

const sha256 = (text: string): string => createHash("sha256").update(text).digest("hex");
const time = (seconds: number): string => new Date(START + seconds * 1000).toISOString();
const spanId = (id: number): string => id.toString(16).padStart(16, "0");
const argumentsOf = (order: number): string => `{"order":${order}}`;
const resultOf = (text: string): string => `{"content":[{"text":"${text}","type":"text"}]}`;

interface Served {
  service?: string;
  order?: number;
  status?: string;
  outcome?: string;
  /** The span that its trace context names. */
  span?: number;
  count?: number;
}

/** The receipts of a `refund` that ended half a second after `at`. The first is entry `at` of the log. */
function event(
  at: number,
  { service = SHOP, order = at, status = "success", outcome, span, count = 1 }: Served = {},
): object {
  return {
    service,
    actionType: "mcp.tools/call.refund",
    status,
    outcome,
    timestamp: time(at + 0.5),
    inputHash: sha256(`{"method":"tools/call","params":{"arguments":${argumentsOf(order)},"name":"refund"}}`),
    outputHash: status === "success" ? sha256(resultOf("done")) : "0".repeat(64),
    count,
    tokenReference: sha256("token"),
    receipts: Array.from({ length: count }, (_, i) => {
      const number = count > 1 && { "sello.stream": "01", "sello.seq": i + 1 };
      const context = span && { "sello.traceparent": `00-${TRACE}-${spanId(span)}-01` };
      return { log: LOG, index: at + i, fields: { [service]: { ...number, ...context } } };
    }),
  };
}

function lookup(events: object[], { completeness = "proven", asOf = HOUR } = {}): object {
  const verdict = completeness === "proven" ? "verified" : "unchecked";
  return { verdict, events, rejectedCount: 0, findings: [], logs: [{ completeness, asOf: time(asOf) }] };
}

function span(
  id: number,
  from: number,
  to: number,
  attributes: Record<string, string | undefined>,
  more = {},
): object {
  return {
    traceId: TRACE,
    spanId: spanId(id),
    startTimeUnixNano: `${START + from * 1000}000000`,
    endTimeUnixNano: `${START + to * 1000}000000`,
    attributes: Object.entries(attributes).flatMap(([key, stringValue]) =>
      stringValue ? { key, value: { stringValue } } : [],
    ),
    ...more,
  };
}

/** Span `at`: a second's call of `refund`. */
function tool(at: number, attributes: Record<string, string | undefined> = {}, more = {}): object {
  const usual = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "refund",
    "gen_ai.tool.call.arguments": argumentsOf(at),
    "gen_ai.tool.call.result": resultOf("done"),
  };
  return span(at, at, at + 1, { ...usual, ...attributes }, more);
}

/** With a root span of 100 seconds. */
const otlp = (...spans: object[]): object => ({
  resourceSpans: [{ scopeSpans: [{ spans: [span(255, 0, 100, {}), ...spans] }] }],
});

const BARE = { "gen_ai.tool.call.arguments": undefined, "gen_ai.tool.call.result": undefined };
const MCP = { ...BARE, "mcp.method.name": "tools/call" };
const input = (text: string): Record<string, string> => ({ "gen_ai.tool.call.arguments": text });
const output = (text: string): Record<string, string> => ({ "gen_ai.tool.call.result": text });
const under = (parent: number, kind: number): object => ({ parentSpanId: spanId(parent), kind });

const agreed = (span: number | string, entry: number, pairedBy = "input-hash"): object => ({
  kind: "agreed",
  span: typeof span === "string" ? span : spanId(span),
  entry,
  pairedBy,
});
const altered = (span: number, entry: number, pairedBy: string, part: string): object => ({
  ...agreed(span, entry, pairedBy),
  kind: "altered",
  differs: [part],
});
const unsure = (base: object, reason: string): object => ({ ...base, kind: "cannotTell", reason });
const hidden = (entry: number): object => ({ kind: "hidden", entry });
const claimed = (span: number): object => ({ kind: "claimed", span: spanId(span) });

function told(name: string, report: object, traces: object[], calls: object[], options?: object): Case {
  return { name, input: { report, traces, options }, expected: { calls } };
}

const ONE = lookup([event(10)]);
const [FIRST, BY_CONTEXT, BY_TIME] = [agreed(10, 10), "trace-context", "name-and-time"];

export const divergence: Suite = {
  name: "divergence",
  operation:
    "Compare `traces`, one JSON document a file, with `report`, a lookup as `sello reconstruct --json` prints it. Give each call's kind, its span's id and its receipt's index (`entry`): hidden, claimed, altered, cannotTell, then agreed, each oldest first.",
  cases: [
    told("a tool span with the same input and output", ONE, [otlp(tool(10))], [FIRST]),
    told("a span with no payload", ONE, [otlp(tool(10, BARE))], [agreed(10, 10, BY_TIME)]),
    told(
      "a tool span, a client's and a server's are one call",
      lookup([event(10, { span: 11 })]),
      [
        otlp(
          tool(10),
          tool(10, MCP, { ...under(10, 3), spanId: spanId(11) }),
          tool(10, MCP, { ...under(11, 2), spanId: spanId(12) }),
        ),
      ],
      [agreed(11, 10, BY_CONTEXT)],
    ),
    told("a span in two files is one call", ONE, [otlp(tool(10)), otlp(tool(10))], [FIRST]),
    told(
      "OpenInference",
      ONE,
      [
        otlp(
          span(10, 10, 11, {
            "openinference.span.kind": "TOOL",
            "tool.name": "refund",
            "input.value": argumentsOf(10),
            "output.value": "done",
          }),
        ),
      ],
      [FIRST],
    ),
    told(
      "a Langfuse export",
      ONE,
      [
        [
          {
            id: "a",
            trace_id: "t",
            type: "TOOL",
            name: "refund",
            start_time: "2027-01-01 12:00:10.000000",
            end_time: "2027-01-01 12:00:11.000000",
            level: "DEFAULT",
            input: argumentsOf(10),
            output: "done",
          },
        ],
      ],
      [agreed("a", 10)],
    ),
    told(
      "a LangSmith run",
      ONE,
      [
        {
          id: "a",
          trace_id: "t",
          run_type: "tool",
          name: "refund",
          start_time: "2027-01-01T12:00:10.000000",
          end_time: "2027-01-01T12:00:11.000000",
          error: null,
          inputs: { order: 10 },
          outputs: { output: "done" },
        },
      ],
      [agreed("a", 10)],
    ),
    told("a receipt with no span", ONE, [otlp()], [hidden(10)]),
    told(
      "one span for an event of two calls",
      lookup([event(10, { count: 2 })]),
      [otlp(tool(10))],
      [hidden(11), FIRST],
    ),
    told("a span with no receipt", ONE, [otlp(tool(10), tool(20))], [claimed(20), FIRST]),
    told(
      "a span that names another service than the receipt",
      lookup([event(10), event(20, { service: BANK })]),
      [otlp(tool(10, { "server.address": "bank.example" }), tool(20, { "server.address": "bank.example" }))],
      [hidden(10), claimed(10), agreed(20, 20)],
    ),
    told(
      "an edited input",
      ONE,
      [otlp(tool(10, input(argumentsOf(99))))],
      [altered(10, 10, BY_TIME, "input")],
    ),
    told(
      "an edited output",
      ONE,
      [otlp(tool(10, output(resultOf("undone"))))],
      [altered(10, 10, "input-hash", "output")],
    ),
    told(
      "a denial told as a success",
      lookup([event(10, { status: "denied" })]),
      [otlp(tool(10))],
      [altered(10, 10, "input-hash", "status")],
    ),
    told(
      "a denial whose result says so, in a span with a good status",
      lookup([event(10, { status: "denied" })]),
      [otlp(tool(10, output('{"content":[],"isError":true}')))],
      [FIRST],
    ),
    told(
      "an edited text, where another text of the tool was its whole result",
      lookup([event(10), event(20)]),
      [otlp(tool(10, output("done")), tool(20, output("undone")))],
      [altered(20, 20, "input-hash", "output"), FIRST],
    ),
    told(
      "the same with no other",
      ONE,
      [otlp(tool(10, output("undone")))],
      [unsure(FIRST, "partial-payload")],
    ),
    told(
      "a request under another name",
      lookup([event(10, { span: 10 })]),
      [otlp(tool(10, { ...MCP, "gen_ai.tool.name": "search" }))],
      [altered(10, 10, BY_CONTEXT, "name")],
    ),
    told(
      "a tool that issues no receipts",
      lookup([]),
      [otlp(tool(10))],
      [unsure(claimed(10), "no-receipts")],
    ),
    told("a tool that the owner knows to issue them", lookup([]), [otlp(tool(10))], [claimed(10)], {
      tools: ["refund"],
    }),
    told(
      "a receipt after the trace",
      lookup([event(200)]),
      [otlp()],
      [unsure(hidden(200), "outside-period")],
    ),
    told("the same within a stated period", lookup([event(200)]), [otlp()], [hidden(200)], { from: START }),
    told(
      "a span near the lookup's time",
      lookup([event(10)], { asOf: 600 }),
      [otlp(tool(10), tool(20))],
      [unsure(claimed(20), "too-recent"), FIRST],
    ),
    told(
      "a lookup that is not complete",
      lookup([event(10)], { completeness: "unknown" }),
      [otlp(tool(10), tool(20))],
      [unsure(claimed(20), "lookup-incomplete"), FIRST],
    ),
    told(
      "a truncated input",
      ONE,
      [otlp(tool(10, input('{"ord')))],
      [unsure(agreed(10, 10, BY_TIME), "partial-payload")],
    ),
    told(
      "a timeout with no receipt",
      ONE,
      [otlp(tool(10), tool(20, { ...BARE, "error.type": "timeout" }))],
      [unsure(claimed(20), "not-delivered"), FIRST],
    ),
    told(
      "a success that the service did not live to attest",
      lookup([event(10, { status: "error", outcome: "interrupted" })]),
      [otlp(tool(10))],
      [unsure(FIRST, "outcome-unknown")],
    ),
    refused("trace-malformed", "a document in none of the formats", { report: ONE, traces: [{ spans: [] }] }),
    refused("trace-malformed", "a span with no start", {
      report: ONE,
      traces: [otlp(tool(10, {}, { startTimeUnixNano: null }))],
    }),
  ],
};
