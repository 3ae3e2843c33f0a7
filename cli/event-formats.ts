import { printable, printableJson } from "../src/display.ts";
import type { AgentEvent, Report } from "../src/owner/report.ts";

// Events for programs, a line at a time, so that no format holds a second copy of the trail.

const CSV_COLUMNS: Record<string, (event: AgentEvent) => string | undefined> = {
  timestamp: (event) => event.timestamp,
  integratedTime: (event) => event.integratedTime,
  agent: (event) => event.agent,
  service: (event) => event.service,
  actionType: (event) => event.actionType,
  status: (event) => event.status,
  outcome: (event) => event.outcome,
  count: (event) => String(event.count),
  flags: (event) => event.flags.join(" "),
  inputHash: (event) => event.inputHash,
  outputHash: (event) => event.outputHash,
  tokenReference: (event) => event.tokenReference,
  receipts: (event) => event.receipts.map(({ log, index }) => `${log}#${index}`).join(" "),
};

/** Where a spreadsheet would begin a formula. In many countries it also splits cells at semicolons. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

export const CSV_HEADING = Object.keys(CSV_COLUMNS).join(",");

export function csvLine(event: AgentEvent): string {
  return Object.values(CSV_COLUMNS)
    .map((read) => {
      const text = printable(read(event) ?? "").replace(FORMULA, "$1'");
      return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    })
    .join(",");
}

export function jsonLine(event: AgentEvent): string {
  return printableJson(event, 0);
}

/** One JSON document, with each event on a line of its own. */
export function* jsonDocument({ events, ...rest }: Report & { filter?: object }): Generator<string> {
  yield '{\n  "events": [';
  for (const [i, event] of events.entries())
    yield `    ${jsonLine(event)}${i + 1 < events.length ? "," : ""}`;
  yield `  ],${printableJson(rest).slice(1)}`;
}
