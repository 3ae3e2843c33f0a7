import {
  type Divergence,
  type DivergeOptions,
  diverge,
  parseTraces,
  type Report,
} from "../../src/owner/index.ts";
import { callHashes } from "../../src/service/mcp/action.ts";

// Both sides' accounts, written by hand. Times are seconds after START.

export const START = Date.UTC(2026, 0, 1, 12);
export const SHOP = "shop.example/mcp";
export const TRACE = "a".repeat(32);
export const DONE = { content: [{ type: "text", text: "done" }] };
export const iso = (at: number) => new Date(START + at * 1000).toISOString();
export const idOf = (id: number) => id.toString(16).padStart(16, "0");
export const context = (id: number, trace = TRACE, flags = "01") => ({
  "sello.traceparent": `00-${trace}-${idOf(id)}-${flags}`,
});

/** A call that ended at `at`, which is also its index. */
export function receipt(at: number, given: Record<string, unknown> = {}) {
  const {
    name = "refund",
    args = { order: at },
    result = DONE,
    fields = {},
    service = SHOP,
    ...rest
  } = given;
  return {
    service,
    actionType: `mcp.tools/call.${name}`,
    status: "success",
    timestamp: iso(at),
    ...callHashes({ method: "tools/call", params: { name, arguments: args ?? undefined } }, { result }),
    count: 1,
    tokenReference: "ab",
    receipts: [{ log: "log", index: at, fields: { [service as string]: fields } }],
    ...rest,
  };
}

export function lookup(events: object[], more: object = {}) {
  const logs = [{ completeness: "proven", asOf: iso(86_400) }];
  return { verdict: "verified", events, findings: [], rejectedCount: 0, logs, ...more } as unknown as Report;
}

type Given = {
  id?: number;
  parent?: number;
  kind?: number;
  from?: number;
  to?: number;
  trace?: string;
} & Record<string, unknown>;

/** A span of one second around `at`, which is also its id. Any other name given is an attribute. */
export function span(
  at: number,
  { id = at, parent, kind, from = at - 0.5, to = at + 0.5, trace = TRACE, ...attributes }: Given = {},
) {
  return {
    traceId: trace,
    spanId: idOf(id),
    parentSpanId: parent && idOf(parent),
    kind,
    startTimeUnixNano: `${Math.round(START + from * 1000)}000000`,
    endTimeUnixNano: `${Math.round(START + to * 1000)}000000`,
    attributes: Object.entries(attributes)
      .filter(([, value]) => value !== null)
      .map(([key, value]) => ({
        key,
        value: { stringValue: typeof value === "string" ? value : JSON.stringify(value) },
      })),
  };
}

export function tool(
  at: number,
  { name = "refund", args = { order: at }, result = DONE, ...rest }: Given = {},
) {
  return span(at, {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.call.arguments": args,
    "gen_ai.tool.call.result": result,
    ...rest,
  });
}

/** As the MCP client writes it, with no payload. */
export const request = (at: number, given: Given = {}) =>
  tool(at, { "mcp.method.name": "tools/call", kind: 3, args: null, result: null, ...given });

export const otlp = (...spans: object[]) => ({ resourceSpans: [{ scopeSpans: [{ spans }] }] });
export const ROOT = span(0, { id: 9999, from: 0, to: 1000 });

/** All but the calls that agree, each as its kind or reason, its receipt's index or span's id, and what differs. */
export function gist({ hidden, claimed, altered, cannotTell }: Divergence) {
  return Object.entries({ hidden, claimed, altered, cannotTell }).flatMap(([kind, entries]) =>
    entries.map(({ reason, receipt, span, differs = [] }) =>
      [reason ?? kind, receipt?.index ?? Number.parseInt(`${span?.spanId}`, 16), ...differs].join(" "),
    ),
  );
}

/** Compares one file, which has a root span of 1,000 seconds. */
export function compared(events: object[] | Report, spans: object[], options?: DivergeOptions) {
  const report = Array.isArray(events) ? lookup(events) : events;
  return gist(diverge(report, parseTraces({ file: otlp(ROOT, ...spans) }), options));
}
