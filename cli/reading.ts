import { InvalidArgumentError, Option } from "commander";
import { counted } from "../src/display.ts";
import { SelloError } from "../src/error.ts";
import { type EventFilter, eventFilter, unmatchedValues } from "../src/owner/filter.ts";
import type { AgentEvent, Report } from "../src/owner/report.ts";
import { STATUSES, type Status } from "../src/receipt/body.ts";
import { formatTimestamp } from "../src/receipt/timestamp.ts";
import { CSV_HEADING, csvLine, jsonDocument, jsonLine } from "./event-formats.ts";
import { EXIT } from "./exit.ts";
import { repeatable } from "./options.ts";
import { parseEndTime, parseTime } from "./time.ts";
import { closingLines, eventTable, problemLines, screenOf, section, timelineLines } from "./timeline.ts";

const CHUNK_CHARACTERS = 64 * 1024;
const MAX_VALUES_SHOWN = 8;

export const VERDICT_EXITS: Record<Report["verdict"], number> = {
  verified: EXIT.ok,
  found: EXIT.foundSomething,
  unchecked: EXIT.cannotCheck,
};

export interface ReadingOptions extends EventFilter {
  json?: boolean;
  jsonl?: boolean;
  csv?: boolean;
  follow?: boolean;
}

export function filterOptions(): Option[] {
  return [
    new Option("--since <time>", "from a time, a date in UTC, or how long ago, such as 2h").argParser(
      parseTime,
    ),
    new Option("--until <time>", "before a time, or to the end of a date in UTC").argParser(parseEndTime),
    repeatable(new Option("--service <identifier>", "only this service's events")),
    repeatable(new Option("--action <pattern>", "only actions that begin so, or that fit a pattern with *")),
    new Option(
      "--status <status>",
      `only events with this status: ${STATUSES.join(", ")}; repeatable`,
    ).argParser(addStatuses),
    repeatable(new Option("--agent <label>", "only this agent's events")),
  ].map((option) => option.helpGroup("Filters:"));
}

export function formatOptions(): Option[] {
  return [
    new Option("--json", "print the whole report as JSON").conflicts(["jsonl", "csv"]),
    new Option("--jsonl", "print each event as a line of JSON, and the rest on stderr").conflicts("csv"),
    new Option("--csv", "print the events as CSV, and the rest on stderr"),
  ].map((option) => option.helpGroup("Formats:"));
}

function addStatuses(typed: string, earlier: Status[] = []): Status[] {
  const statuses = typed.split(",").map((word) => word.trim().toLowerCase() as Status);
  if (statuses.every((status) => STATUSES.includes(status))) return [...earlier, ...statuses];
  throw new InvalidArgumentError(`The statuses are ${STATUSES.join(", ")}.`);
}

/**
 * Prints reports as the options ask, and sets the exit code. Make it before any work, since it refuses
 * options that cannot be met. Under `follow`, call it with each report, and it prints only what is new.
 * A call gives false once nobody reads the output any more.
 */
export function reportPrinter(
  options: ReadingOptions,
  { stdout, stderr }: Record<"stdout" | "stderr", NodeJS.WriteStream> = process,
): (report: Report) => Promise<boolean> {
  const { json, jsonl, csv, follow } = options;
  if (json && follow)
    throw new SelloError("usage", "--json is one document, which --follow would never end; use --jsonl");
  const passes = eventFilter(options);
  const table = eventTable(screenOf(stdout));
  const aside = csv || jsonl ? stderr : stdout;
  const news = follow ? newsTeller() : (report: Report): Report => report;
  let isFirst = true;

  function* rows(events: readonly AgentEvent[]): Generator<string> {
    if (!csv && !jsonl) return yield* table(events);
    if (csv && isFirst) yield CSV_HEADING;
    for (const event of events) yield csv ? csvLine(event) : jsonLine(event);
  }

  return async (whole) => {
    process.exitCode = VERDICT_EXITS[whole.verdict];
    const fresh = news(whole);
    const report = { ...fresh, events: fresh.events.filter(passes) };
    const notes = isFirst ? filterNotes(options, whole.events, report.events.length) : [];
    if (json) {
      const filter = { hidden: whole.events.length - report.events.length, notes };
      return writeLines(stdout, jsonDocument(notes.length > 0 ? { ...report, filter } : report));
    }
    if (aside === stdout && !follow)
      return writeLines(stdout, timelineLines(report, screenOf(stdout), notes));

    const isRead = await writeLines(stdout, rows(report.events), csv ? "\r\n" : "\n");
    const screen = screenOf(aside);
    const rest = [...problemLines(report, screen), ...section("Filter", notes, screen)];
    if (isFirst) rest.push(...closingLines(report, screen));
    await writeLines(aside, follow && rest.length > 0 ? [...rest, ""] : rest);
    isFirst = false;
    return isRead;
  };
}

/** What a filter hid, and which of its values no event has. */
export function filterNotes(filter: EventFilter, events: readonly AgentEvent[], shown: number): string[] {
  const notes = unmatchedValues(filter, events).map(({ part, value, known }) => {
    const more = known.length > MAX_VALUES_SHOWN ? ` and ${known.length - MAX_VALUES_SHOWN} more` : "";
    const there =
      known.length > 0
        ? `there are ${known.slice(0, MAX_VALUES_SHOWN).join(", ")}${more}`
        : `none has any ${part}`;
    return `no event matches --${part} ${JSON.stringify(value)}; ${there}`;
  });
  if (shown === events.length) return notes;
  const window = (["since", "until"] as const).flatMap((end) =>
    filter[end] === undefined ? [] : `${end} ${formatTimestamp(filter[end])}`,
  );
  return [
    `hid ${(events.length - shown).toLocaleString("en")} of ${counted(events.length, "event")}; the findings and the verdict cover them all`,
    ...(window.length > 0 ? [`${window.join(" and ")}, by the service's clock or the log's`] : []),
    ...notes,
  ];
}

/** Cuts each report down to what no earlier one held. An event that grew comes again, with only its new calls. */
function newsTeller(): (report: Report) => Report {
  const told = new Map<string, AgentEvent>();
  const rejections = new Set<string>();
  let findings = new Set<string>();
  let rejectedCount = 0;
  return (report) => {
    const events = report.events.flatMap((event) => {
      const names = event.receipts.map(({ log, index }) => `${log}#${index}`);
      const before = names.map((name) => told.get(name)).find(Boolean);
      const receipts = event.receipts.filter((_, i) => !told.has(names[i] as string));
      for (const name of names) told.set(name, event);
      if (!before) return event;
      const count = Math.max(0, event.count - before.count);
      // A copy of a known call in a second log is no news.
      const isNews = receipts.length > 0 && (count > 0 || event.flags.includes("replayed"));
      return isNews ? { ...event, count, receipts } : [];
    });
    const rejected = report.rejected.filter(({ log, index }) => !rejections.has(`${log}#${index}`));
    for (const { log, index } of rejected) rejections.add(`${log}#${index}`);
    const fresh = {
      ...report,
      events,
      rejected,
      rejectedCount: Math.max(rejected.length, report.rejectedCount - rejectedCount),
      findings: report.findings.filter(({ message }) => !findings.has(message)),
    };
    findings = new Set(report.findings.map(({ message }) => message));
    rejectedCount = report.rejectedCount;
    return fresh;
  };
}

/** Waits for each chunk to leave, so that a slow reader costs no memory. False if the reader has gone. */
export async function writeLines(
  stream: NodeJS.WriteStream,
  lines: Iterable<string>,
  ending = "\n",
): Promise<boolean> {
  const write = (text: string): Promise<boolean> =>
    new Promise((done) => stream.write(text, (error) => done(!error)));
  let chunk = "";
  for (const line of lines) {
    chunk += line + ending;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    if (!(await write(chunk))) return false;
    chunk = "";
  }
  return chunk === "" || write(chunk);
}
