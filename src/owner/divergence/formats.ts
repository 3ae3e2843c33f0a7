import { isObject, type JsonObject, member } from "../../json.ts";
import { otlpSpans } from "./otlp.ts";
import { checkedTime, claimOf, langfuseFacts, malformed, type Span, textOf } from "./span.ts";

/** Where the Langfuse and LangSmith APIs and exports keep their lists. */
const LISTS = ["data", "observations", "runs", "child_runs"];
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?) ?(Z|UTC|[+-]\d\d:?\d\d)?$/i;

/** The spans in one JSON document, whichever of the formats it is in. */
export function* spansIn(document: unknown): Generator<Span> {
  const queue = [document];
  // The loop also visits what it adds, so no nesting can overflow the stack.
  for (const record of queue) {
    if (Array.isArray(record)) {
      for (const item of record) queue.push(item);
      continue;
    }
    if (!isObject(record)) throw unknownFormat();
    const lists = LISTS.map((name) => record[name]).filter(Array.isArray);
    queue.push(...lists);
    if ("resourceSpans" in record) yield* otlpSpans(record);
    else if ("run_type" in record) yield langSmithRun(record);
    else if ("type" in record && ("startTime" in record || "start_time" in record))
      yield langfuseObservation(record);
    // A collector can write its other signals to the same file.
    else if (lists.length === 0 && !record.resourceLogs && !record.resourceMetrics) throw unknownFormat();
  }
}

function unknownFormat(): Error {
  return malformed(
    'a record is none of OTLP JSON (with "resourceSpans"), a Langfuse observation (with "type" and a start time) or a LangSmith run (with "run_type")',
  );
}

function langSmithRun(run: JsonObject): Span {
  const { name, inputs: input, outputs: output } = run;
  const { hasEnded, ...times } = timesOf(run.start_time, run.end_time);
  const error = run.error || run.status === "error" ? textOf(run.error) : undefined;
  const tool = textOf(run.run_type).toLowerCase() === "tool" ? "yes" : undefined;
  return {
    traceId: textOf(run.trace_id),
    spanId: textOf(run.id),
    parentId: textOf(run.parent_run_id),
    ...times,
    isPicked: true,
    claim: claimOf(() => undefined, { name, hasEnded, error, tool, input, output }),
  };
}

/** The API writes camelCase, and exports snake_case. */
function langfuseObservation(row: JsonObject): Span {
  const { hasEnded, ...times } = timesOf(row.startTime ?? row.start_time, row.endTime ?? row.end_time);
  const facts = langfuseFacts((name) =>
    name === "status_message" ? (row.statusMessage ?? row[name]) : row[name],
  );
  const attributes = member(row.metadata, "attributes");
  return {
    traceId: textOf(row.traceId ?? row.trace_id),
    spanId: textOf(row.id),
    parentId: textOf(row.parentObservationId ?? row.parent_observation_id),
    ...times,
    isPicked: true,
    claim: claimOf((key) => member(attributes, key), { name: row.name, hasEnded, ...facts }),
  };
}

function timesOf(first: unknown, last: unknown): { start: number; end: number; hasEnded: boolean } {
  const start = timeOf(first, "start time");
  return { start, end: last ? Math.max(start, timeOf(last, "end time")) : start, hasEnded: Boolean(last) };
}

/** Both products write UTC without saying so, which `Date.parse` would read as local time. */
function timeOf(given: unknown, field: string): number {
  // Any smaller number is likelier to be in seconds than of the 1970s.
  if (typeof given === "number") return checkedTime(given > 1e11 ? given : Number.NaN, field, given);
  const [, day, time, zone = "Z"] = TIME.exec(textOf(given).trim()) ?? [];
  return checkedTime(
    day ? Date.parse(`${day}T${time}${zone.replace(/utc|z/i, "Z")}`) : Number.NaN,
    field,
    given,
  );
}
