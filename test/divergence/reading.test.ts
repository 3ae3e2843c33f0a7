import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SelloError } from "../../src/error.ts";
import { diverge, parseTraces, readTraces } from "../../src/owner/index.ts";
import { tempDir } from "../support/temp-dir.ts";
import { iso, lookup, otlp, ROOT, receipt, START, tool } from "./accounts.ts";

function saved(contents: string | Uint8Array) {
  const path = join(tempDir(), "trace");
  writeFileSync(path, contents);
  return path;
}

const REPORT = lookup([receipt(10)]);
const AGREED = {
  verdict: "verified",
  cannotTell: [],
  agreed: [{ pairedBy: "input-hash", same: ["input", "output", "status"] }],
};
const LINES = [otlp(ROOT), { resourceLogs: [] }, otlp(tool(10))].map((line) => JSON.stringify(line));

test.each([
  ["one line", JSON.stringify(otlp(ROOT, tool(10)))],
  ["indented JSON after a blank line", `\n${JSON.stringify(otlp(ROOT, tool(10)), null, 2)}\n`],
  ["a list of requests", `[${LINES.join(",\n")}]`],
  ["JSON Lines", `${LINES.join("\n")}\n`],
  ["JSON Lines with a BOM, CRLF and blank lines", `\ufeff${LINES.join("\r\n\r\n")}`],
  [
    "a line longer than one read",
    `${JSON.stringify({ ...otlp(ROOT), pad: "é".repeat(1_500_000) })}\n${LINES[2]}`,
  ],
])("a file is read as %s", async (_, text) => {
  expect(diverge(REPORT, await readTraces([saved(text)]))).toMatchObject(AGREED);
});

const observation = {
  id: "o",
  traceId: "t",
  type: "TOOL",
  name: "refund",
  startTime: iso(9),
  endTime: iso(11),
  level: "DEFAULT",
  input: { order: 10 },
  output: "done",
};
const run = {
  id: "r",
  trace_id: "t",
  run_type: "tool",
  name: "refund",
  start_time: START + 9000,
  end_time: START + 11_000,
  inputs: { order: 10 },
  outputs: { output: "done" },
};
const structured = {
  key: "gen_ai.tool.call.arguments",
  value: { kvlistValue: { values: [{ key: "order", value: { intValue: "10" } }] } },
};

test.each([
  [
    "structured OTLP arguments",
    otlp({ ...tool(10), attributes: [...tool(10, { args: null }).attributes, structured] }),
  ],
  ["a page of Langfuse's API", { data: [observation], meta: { page: 1 } }],
  [
    "a Langfuse trace with its observations",
    { id: "t", observations: [observation, { ...observation, id: "g", type: "GENERATION" }] },
  ],
  [
    "a Langfuse span of a Python call",
    [
      { ...observation, type: "SPAN", input: { args: [], kwargs: { order: 10 } } },
      { ...observation, id: "p", type: "SPAN", name: "plan" },
    ],
  ],
  [
    "a time with an offset",
    [{ ...observation, startTime: "2026-01-01T17:45:09+05:45", endTime: "2026-01-01 12:00:11 UTC" }],
  ],
  ["LangSmith's nested runs", { runs: [{ ...run, id: "c", run_type: "chain", child_runs: [run] }] }],
  [
    "LangChain's wrapped input and tool message",
    [
      {
        ...run,
        inputs: { input: '{"order":10}' },
        outputs: { output: { content: "done", type: "tool", tool_call_id: "1" } },
      },
    ],
  ],
])("%s agrees with the receipt", (_, document) => {
  expect(diverge(REPORT, parseTraces({ document }))).toMatchObject(AGREED);
});

test("each format's way of saying that a call failed is read", () => {
  const failed = [
    [{ ...observation, output: null, level: "ERROR" }],
    [{ ...run, outputs: null, error: "ToolException('no')" }],
    otlp({ ...tool(10, { result: null }), status: { code: "STATUS_CODE_ERROR" } }),
  ];
  for (const document of failed)
    expect(diverge(REPORT, parseTraces({ document })).altered).toMatchObject([{ differs: ["status"] }]);
});

test("ids in base64 are those of the trace context", () => {
  const base64 = (hex: string) => Buffer.from(hex, "hex").toString("base64");
  const { traceId, spanId } = tool(10);
  const document = otlp({ ...tool(10), traceId: base64(traceId), spanId: base64(spanId) });
  expect(diverge(REPORT, parseTraces({ document })).agreed).toMatchObject([{ span: { traceId, spanId } }]);
});

test.each([
  ["an empty file", "", /holds no span/],
  ["a line that was cut short", `${LINES[0]}\n\n${LINES[2]?.slice(0, 50)}`, /trace, line 3 is not JSON/],
  ["one broken line", "{", /trace is not JSON/],
  ["CSV", "id,name\n1,refund\n", /is not JSON/],
  ["a compressed file", gzipSync(LINES.join("\n")), /unpack it/],
  ["another kind of JSON", `${LINES[0]}\n{"data":[{"spans":[]}]}`, /line 2: a record is none of/],
  [
    "an ambiguous date",
    JSON.stringify({ ...observation, startTime: "01/02/2026 12:00" }),
    /start time is "01\/02\/2026 12:00"/,
  ],
  ["a time in seconds", JSON.stringify({ ...run, start_time: START / 1000 }), /start time is "\d+"/],
])("%s is refused, with the cause", async (_, contents, message) => {
  await expect(readTraces([saved(contents)])).rejects.toMatchObject({
    code: "trace-malformed",
    message: expect.stringMatching(message),
  });
});

test("a missing file, a folder and files past the limits are refused", async () => {
  await expect(readTraces([join(tempDir(), "none")])).rejects.toMatchObject({ code: "file-missing" });
  await expect(readTraces([tempDir()])).rejects.toMatchObject({ code: "file-unreadable" });
  await expect(readTraces([saved("[".repeat(8_000_001))])).rejects.toMatchObject({ code: "trace-too-large" });
  const long = saved("");
  truncateSync(long, 257 * 2 ** 20);
  await expect(readTraces([long])).rejects.toMatchObject({ code: "trace-too-large" });
});

test("any value in any place of a span gives a result or a clear refusal", () => {
  const places = [
    ...Object.keys(observation).map((key) => (value: unknown) => [{ ...observation, [key]: value }]),
    ...Object.keys(run).map((key) => (value: unknown) => [{ ...run, [key]: value }]),
    ...[...Object.keys(tool(10)), "status"].map(
      (key) => (value: unknown) => otlp({ ...tool(10), [key]: value }),
    ),
    (value: unknown) => otlp(tool(10, { args: value, result: { jsonrpc: "2.0", result: value } })),
    (value: unknown) => otlp({ ...tool(10), attributes: [...tool(10).attributes, { ...structured, value }] }),
  ];
  fc.assert(
    fc.property(fc.constantFrom(...places), fc.jsonValue(), (place, value) => {
      try {
        expect(diverge(REPORT, parseTraces({ document: place(value) })).verdict).toMatch(/verified|found/);
      } catch (thrown) {
        expect(thrown).toBeInstanceOf(SelloError);
      }
    }),
    { numRuns: 1000 },
  );
});
