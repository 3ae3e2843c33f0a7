import { counted, printable, roughly, toSeconds } from "../src/display.ts";
import { describeAnchors } from "../src/owner/anchor-lines.ts";
import type { AgentEvent, LogReport, Report } from "../src/owner/report.ts";
import { OUTCOMES } from "../src/receipt/own-fields.ts";
import { padded, widthOf, wrapped } from "./columns.ts";

const MAX_REJECTIONS_SHOWN = 20;
/** A longer cell runs on in its own row, and does not widen the others. */
const MAX_COLUMN_WIDTH = 48;
const GAP = "  ";
const [BOLD, RED, GREEN, YELLOW] = [1, 31, 32, 33];

const VERDICTS: Record<Report["verdict"], [words: string, colour: number]> = {
  verified: ["Verified, with nothing found wrong.", GREEN],
  found: ["Something is wrong; see above.", RED],
  unchecked: ["Not everything could be checked; see above.", YELLOW],
};

/** Where lines for people are going. */
export interface Screen {
  columns: number;
  colour: boolean;
}

const PIPE: Screen = { columns: Infinity, colour: false };

export function screenOf({ isTTY, columns }: NodeJS.WriteStream): Screen {
  if (!isTTY) return PIPE;
  return { columns: columns || 80, colour: !process.env.NO_COLOR && process.env.TERM !== "dumb" };
}

/** A report for people, a line at a time. */
export function* timelineLines(report: Report, screen = PIPE, filterNotes: string[] = []): Generator<string> {
  if (report.events.length > 0) yield* eventTable(screen)(report.events);
  else yield filterNotes.length > 0 ? "No verified receipts pass the filter." : "No verified receipts.";
  yield* problemLines(report, screen);
  yield* section("Filter", filterNotes, screen);
  yield* closingLines(report, screen);
}

/** Gives the rows of each batch of events. The heading comes once, and columns only ever widen. */
export function eventTable(screen: Screen): (events: readonly AgentEvent[]) => Generator<string> {
  const heading = ["TIME (UTC)", "AGENT", "SERVICE", "ACTION", "STATUS"];
  const widths = heading.map((title) => (title === "AGENT" ? 0 : title.length));
  let isHeaded = false;

  function rowOf(cells: string[], notes: string, colour?: number): string[] {
    const shown = cells.flatMap((cell, i) => (widths[i] ? padded(cell, widths[i]) : []));
    const row = `${shown.join(GAP)}${GAP}${notes}`.trimEnd();
    const fits =
      widths.reduce((sum, width) => sum + (width && width + GAP.length), -GAP.length) <= screen.columns;
    const [time, agent, service, action, status] = cells;
    const lines = fits
      ? [row]
      : [
          [time, status, widths[1] && agent],
          ["", service, action, notes],
        ].map((parts) => parts.filter((part, i) => part || i === 0).join(GAP));
    return lines.flatMap((line) => wrapped(line, screen.columns)).map((line) => paint(line, colour, screen));
  }

  return function* (events) {
    if (events.length === 0) return;
    for (const event of events) {
      for (const [i, cell] of cellsOf(event).entries()) {
        const width = Math.min(widthOf(cell), MAX_COLUMN_WIDTH);
        if (width > 0 && (width < MAX_COLUMN_WIDTH || !widths[i]))
          widths[i] = Math.max(widths[i] as number, width, (heading[i] as string).length);
      }
    }
    if (!isHeaded) yield* rowOf(heading, "", BOLD);
    isHeaded = true;
    for (const event of events) {
      const colour = { success: undefined, error: RED, denied: YELLOW }[event.status];
      yield* rowOf(cellsOf(event), notesOf(event), colour);
    }
  };
}

function cellsOf({ timestamp, agent = "", service, actionType, status }: AgentEvent): string[] {
  return [toSeconds(timestamp), printable(agent), printable(service), printable(actionType), status];
}

/** Same-second activity is ordinary for a busy agent, so it is only counted at the end. */
function notesOf({ outcome, count, flags, timestamp, integratedTime }: AgentEvent): string {
  const lag = (): string => roughly(Math.abs(Date.parse(integratedTime) - Date.parse(timestamp)));
  return [
    count > 1 && `${count} calls`,
    outcome && OUTCOMES[outcome],
    flags.includes("replayed") && "replayed",
    flags.includes("logged-late") && `logged ${lag()} late`,
    flags.includes("clock-ahead") && `clock ${lag()} ahead`,
    flags.includes("unknown-token") && "unknown token",
  ]
    .filter(Boolean)
    .join(", ");
}

/** What was rejected or found. No filter touches these. */
export function problemLines(
  { rejected, rejectedCount, findings }: Pick<Report, "rejected" | "rejectedCount" | "findings">,
  screen: Screen,
): string[] {
  const unshown = rejectedCount - Math.min(rejected.length, MAX_REJECTIONS_SHOWN);
  const rejections = rejected
    .slice(0, MAX_REJECTIONS_SHOWN)
    .map(({ log, index, code, message }) => `entry ${index} of ${log}: ${message} [${code}]`);
  return [
    ...section("Rejected", unshown > 0 ? [...rejections, `and ${unshown} more`] : rejections, screen),
    ...section(
      "Findings",
      findings.map(({ code, message }) => `${message} [${code}]`),
      screen,
    ),
  ];
}

export function closingLines(
  { events, others, heartbeats, logs, verdict }: Report,
  screen: Screen,
): string[] {
  const calls = events.reduce((sum, { count }) => sum + count, 0);
  const sameSecond = events.reduce(
    (sum, { count, flags }) => sum + (flags.includes("same-second") ? count : 0),
    0,
  );
  const [words, colour] = VERDICTS[verdict];
  const activity = sameSecond > 0 ? ` (${sameSecond.toLocaleString("en")} in same-second activity)` : "";
  const apart = others.map(
    ({ service, count }) => `${counted(count, "receipt")} from ${service ?? "keys that are in no registry"}`,
  );
  return [
    ...section("Set aside", apart, screen),
    ...section("Heartbeats", describeAnchors(heartbeats), screen),
    ...section("Also readable by", describeRecipients(events), screen),
    ...section("Logs", logs.map(describeLog), screen),
    "",
    ...wrapped(`${counted(calls, "call")}${activity}. ${words}`, screen.columns, "").map((line) =>
      paint(line, colour, screen),
    ),
  ];
}

function describeRecipients(events: readonly AgentEvent[]): string[] {
  const calls = new Map<string, number>();
  for (const { recipients = [], count } of events)
    for (const key of recipients) calls.set(key, (calls.get(key) ?? 0) + count);
  return Array.from(calls, ([key, count]) => `the key ${key}: ${counted(count, "call")}`);
}

export function describeLog({ url, completeness, asOf, witnesses, hiddenAmong }: LogReport): string {
  return [
    `${url}: completeness ${completeness}`,
    asOf && `, as of ${toSeconds(asOf)} (witnessed by ${witnesses.join(", ")})`,
    hiddenAmong !== undefined && `; hidden among ${counted(hiddenAmong, "token")}`,
  ]
    .filter(Boolean)
    .join("");
}

export function section(title: string, lines: string[], screen: Screen): string[] {
  if (lines.length === 0) return [];
  const body = lines.flatMap((line) => wrapped(`  ${printable(line)}`, screen.columns));
  return ["", paint(`${title}:`, BOLD, screen), ...body];
}

function paint(line: string, colour: number | undefined, screen: Screen): string {
  return colour && screen.colour ? `\u001b[${colour}m${line}\u001b[0m` : line;
}
