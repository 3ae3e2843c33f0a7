import { reportPrinter } from "../../cli/reading.ts";
import type { AgentEvent, Report } from "../../src/owner/report.ts";

export const NOON = Date.parse("2027-01-05T12:00:00Z");
export const at = (minutes: number) => new Date(NOON + minutes * 60_000).toISOString();

/** An event that happened, and was logged, this many minutes after noon. */
export const event = (index: number, more: Partial<AgentEvent> = {}): AgentEvent => ({
  service: "shop.example/mcp",
  actionType: `action.${index}`,
  status: "success",
  timestamp: at(index),
  integratedTime: at(index),
  inputHash: "11".repeat(32),
  outputHash: "22".repeat(32),
  count: 1,
  kid: "6b",
  tokenReference: "33".repeat(32),
  flags: [],
  receipts: [{ log: "https://log.test/api", index, fields: {} }],
  ...more,
});

export const reportOf = (events: AgentEvent[], more: Partial<Report> = {}) =>
  ({
    verdict: "verified",
    events,
    rejected: [],
    rejectedCount: 0,
    findings: [],
    logs: [],
    others: [],
    ...more,
  }) as Report;

export const GAP: Partial<Report> = {
  verdict: "found",
  findings: [{ code: "gap", severity: "found", message: "call 2 is missing" }],
};

// As a program, it prints 100,000 events in the format that it is given.
if (process.argv[1] === import.meta.filename) {
  process.stdout.on("error", () => {});
  const events = Array.from({ length: 100_000 }, (_, i) => event(i));
  await reportPrinter({ [process.argv[2]]: true })(reportOf(events, GAP));
}
