import type { AgentEvent, LogReport, Report } from "../src/owner/report.ts";
import { OUTCOMES } from "../src/receipt/own-fields.ts";
import { counted, printable } from "./terminal.ts";

const MAX_REJECTIONS_SHOWN = 20;
/** A longer cell runs on in its own row, and does not widen the others. */
const MAX_COLUMN_WIDTH = 48;

const VERDICTS: Record<Report["verdict"], string> = {
  verified: "Verified, with nothing found wrong.",
  found: "Something is wrong; see above.",
  unchecked: "Not everything could be checked; see above.",
};

/** A report for people, a line at a time. */
export function timelineLines(report: Report): string[] {
  const { events, rejected, rejectedCount, findings, others, logs } = report;
  const unshown = rejectedCount - Math.min(rejected.length, MAX_REJECTIONS_SHOWN);
  const calls = events.reduce((sum, { count }) => sum + count, 0);
  const sameSecond = events.filter(({ flags }) => flags.includes("same-second")).length;
  return [
    ...(events.length > 0
      ? table([["TIME (UTC)", "SERVICE", "ACTION", "STATUS", ""], ...events.map(row)])
      : ["No verified receipts."]),
    ...section("Rejected", [
      ...rejected
        .slice(0, MAX_REJECTIONS_SHOWN)
        .map(({ log, index, code, message }) => `entry ${index} of ${log}: ${message} [${code}]`),
      ...(unshown > 0 ? [`and ${unshown} more`] : []),
    ]),
    ...section(
      "Findings",
      findings.map(({ code, message }) => `${message} [${code}]`),
    ),
    ...section(
      "Set aside",
      others.map(
        ({ service, count }) =>
          `${counted(count, "receipt")} from ${service ?? "keys that are in no registry"}`,
      ),
    ),
    ...section("Logs", logs.map(describeLog)),
    "",
    `${counted(calls, "call")}${sameSecond > 0 ? ` (${sameSecond} in same-second activity)` : ""}. ${VERDICTS[report.verdict]}`,
  ];
}

function row({ timestamp, service, actionType, status, outcome, count, flags }: AgentEvent): string[] {
  const notes = [
    count > 1 && `${count} calls`,
    outcome && OUTCOMES[outcome],
    flags.includes("replayed") && "replayed",
  ];
  return [
    toSeconds(timestamp),
    printable(service),
    printable(actionType),
    status,
    notes.filter(Boolean).join(", "),
  ];
}

function describeLog({ url, completeness, asOf, witnesses }: LogReport): string {
  return `${url}: completeness ${completeness}${asOf ? `, as of ${toSeconds(asOf)} (witnessed by ${witnesses.join(", ")})` : ""}`;
}

function toSeconds(time: string): string {
  return time.slice(0, 19).replace("T", " ");
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", `${title}:`, ...lines.map((line) => `  ${printable(line)}`)] : [];
}

function table(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const cells of rows) {
    for (const [i, { length }] of cells.entries())
      widths[i] = Math.max(widths[i] ?? 0, length > MAX_COLUMN_WIDTH ? 0 : length);
  }
  return rows.map((cells) =>
    cells
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
