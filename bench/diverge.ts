import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { diverge } from "../src/owner/divergence/diverge.ts";
import { readTraces } from "../src/owner/divergence/traces.ts";
import type { AgentEvent, Report } from "../src/owner/report.ts";
import { formatTimestamp } from "../src/receipt/timestamp.ts";
import { callHashes } from "../src/service/mcp/action.ts";
import type { Row } from "./row.ts";

// What reading and comparing 100,000 tool spans adds to a lookup of as many receipts.

const SPANS = 100_000;
const BATCH = 500;
const START = Date.UTC(2027, 0, 1);
const [SERVICE, LOG] = ["shop.example/mcp", "https://log.example/api"];

interface Shape {
  name: string;
  tools: number;
  inputs: number;
  /** How far apart the calls are, and how long each lasts. */
  stepMs: number;
  lastsMs: number;
  hasContext?: boolean;
  payloads: "true" | "text" | "edited" | "none";
}

const APART = { stepMs: 20, lastsMs: 10 };
const AT_ONCE = { stepMs: 1, lastsMs: SPANS };
const SHAPES: Shape[] = [
  { name: "by trace context", tools: 20, inputs: SPANS, ...APART, hasContext: true, payloads: "true" },
  { name: "by input hash, one tool", tools: 1, inputs: SPANS, ...APART, payloads: "true" },
  { name: "by input hash, results as text", tools: 1, inputs: SPANS, ...APART, payloads: "text" },
  { name: "one tool and one input, all overlapping", tools: 1, inputs: 1, ...AT_ONCE, payloads: "true" },
  {
    name: "by name and time, one tool, all overlapping",
    tools: 1,
    inputs: SPANS,
    ...AT_ONCE,
    payloads: "none",
  },
  { name: "one tool, every input edited", tools: 1, inputs: SPANS, ...APART, payloads: "edited" },
];

function writeRun(path: string, { tools, inputs, stepMs, lastsMs, hasContext, payloads }: Shape): Report {
  const file = openSync(path, "w");
  const events: AgentEvent[] = [];
  let spans: object[] = [];
  for (let i = 0; i < SPANS; i++) {
    const [name, order, start] = [`tool-${i % tools}`, i % inputs, START + i * stepMs];
    const [traceId, spanId] = [
      (1 + (i >> 4)).toString(16).padStart(32, "0"),
      (1 + i).toString(16).padStart(16, "0"),
    ];
    const args = { order, euros: 40, reason: "arrived broken" };
    const text = `refunded order ${order}`;
    const result = { content: [{ type: "text", text }] };
    const attributes = {
      ...(hasContext && { "mcp.method.name": "tools/call" }),
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      ...(payloads !== "none" && {
        "gen_ai.tool.call.arguments": JSON.stringify(payloads === "edited" ? { ...args, euros: 4 } : args),
        "gen_ai.tool.call.result": payloads === "text" ? text : JSON.stringify(result),
      }),
    };
    spans.push({
      traceId,
      spanId,
      name: `execute_tool ${name}`,
      kind: 3,
      startTimeUnixNano: `${start}000000`,
      endTimeUnixNano: `${start + lastsMs}000000`,
      attributes: Object.entries(attributes).map(([key, stringValue]) => ({ key, value: { stringValue } })),
      status: { code: 0 },
    });
    if (spans.length === BATCH) {
      writeSync(file, `${JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] })}\n`);
      spans = [];
    }
    const timestamp = formatTimestamp(start + lastsMs - 1);
    const fields = {
      "sello.stream": "01",
      "sello.seq": i + 1,
      ...(hasContext && { "sello.traceparent": `00-${traceId}-${spanId}-01` }),
    };
    events.push({
      service: SERVICE,
      actionType: `mcp.tools/call.${name}`,
      status: "success",
      timestamp,
      integratedTime: timestamp,
      ...callHashes({ method: "tools/call", params: { name, arguments: args } }, { result }),
      count: 1,
      kid: "shop-1",
      tokenReference: "ab".repeat(32),
      flags: [],
      receipts: [{ log: LOG, index: i, fields: { [SERVICE]: fields } }],
    });
  }
  closeSync(file);
  const log = {
    url: LOG,
    completeness: "proven" as const,
    asOf: "2027-01-02T00:00:00Z",
    size: SPANS,
    witnesses: [],
  };
  return {
    verdict: "verified",
    events,
    rejected: [],
    rejectedCount: 0,
    findings: [],
    others: [],
    logs: [log],
  };
}

const dir = mkdtempSync(join(tmpdir(), "sello-bench-"));
const rows: Row[] = [];
try {
  for (const shape of SHAPES) {
    const path = join(dir, "trace.jsonl");
    const report = writeRun(path, shape);
    globalThis.gc?.();
    const [began, cpu] = [performance.now(), process.cpuUsage()];
    const { agreed, altered } = diverge(report, await readTraces([path]));
    const [seconds, { user, system }] = [(performance.now() - began) / 1000, process.cpuUsage(cpu)];
    if ((shape.payloads === "edited" ? altered : agreed).length !== SPANS)
      throw new Error(`${shape.name}: not every call was judged rightly`);
    console.error(`${shape.name}: ${((user + system) / 1e6).toFixed(2)} s of CPU`);
    rows.push({
      name: `Divergence of 100,000 spans: ${shape.name}`,
      value: seconds,
      unit: "s",
      target: { atMost: 5 },
    });
  }
} finally {
  rmSync(dir, { recursive: true });
}
console.log(JSON.stringify(rows));
