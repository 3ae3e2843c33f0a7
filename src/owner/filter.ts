import { fold } from "../display.ts";
import { SelloError } from "../error.ts";
import type { Status } from "../receipt/body.ts";
import { formatTimestamp } from "../receipt/timestamp.ts";
import type { AgentEvent } from "./report.ts";

/** An event must pass every part that is given, by any one of that part's values. Letter case does not count. */
export interface EventFilter {
  /** Unix milliseconds, inclusive. */
  since?: number;
  /** Unix milliseconds, exclusive. */
  until?: number;
  service?: readonly string[];
  /** Prefixes, or patterns for the whole action type in which `*` stands for any text. */
  action?: readonly string[];
  status?: readonly Status[];
  /** Agents' labels. */
  agent?: readonly string[];
}

const FIELDS = { service: "service", action: "actionType", status: "status", agent: "agent" } as const;
type Part = keyof typeof FIELDS;
type Test = (event: AgentEvent) => boolean;

/**
 * A test for events. It is for reading only: a report's findings and verdict are about all of its events.
 *
 * A service writes its own timestamps, so an event counts as lasting from the service's time to
 * the log's, and passes if any of that lies in the window.
 *
 * @example
 * report.events.filter(eventFilter({ since: Date.now() - 3_600_000, status: ["denied"] }));
 */
export function eventFilter(filter: EventFilter): Test {
  const { since = -Infinity, until = Infinity } = filter;
  if (since >= until) {
    const window = `from ${formatTimestamp(since)} until ${formatTimestamp(until)}`;
    throw new SelloError("usage", `there is no time ${window}; "since" must be the earlier`);
  }
  const tests = partsOf(filter).map(([part, values]): Test => {
    const any = values.map((value) => valueTest(part, value));
    return (event) => any.some((test) => test(event));
  });
  if (since > -Infinity || until < Infinity) {
    tests.push(({ timestamp, integratedTime, lastIntegratedTime }) => {
      const [claimed, logged] = [Date.parse(timestamp), Date.parse(integratedTime)];
      // A new call could be dated to join an old event.
      const last = lastIntegratedTime ? Date.parse(lastIntegratedTime) : logged;
      return Math.max(claimed, last) >= since && Math.min(claimed, logged) < until;
    });
  }
  return (event) => tests.every((test) => test(event));
}

interface UnmatchedValue {
  part: Part;
  value: string;
  /** The values that the events do have. */
  known: string[];
}

/** The filter's values that no event has, which are most likely misspelt. */
export function unmatchedValues(filter: EventFilter, events: readonly AgentEvent[]): UnmatchedValue[] {
  return partsOf(filter).flatMap(([part, values]) =>
    values
      .filter((value) => part !== "status" && !events.some(valueTest(part, value)))
      .map((value) => ({
        part,
        value,
        known: [...new Set(events.flatMap((event) => event[FIELDS[part]] ?? []))],
      })),
  );
}

function partsOf(filter: EventFilter): [Part, readonly string[]][] {
  return (Object.keys(FIELDS) as Part[]).flatMap((part) =>
    filter[part]?.length ? [[part, filter[part]]] : [],
  );
}

function valueTest(part: Part, value: string): Test {
  const wanted = fold(value.trim());
  const pieces = part === "action" ? (wanted.includes("*") ? wanted : `${wanted}*`).split("*") : undefined;
  return (event) => {
    const text = event[FIELDS[part]];
    return text !== undefined && (pieces ? fitsPattern(fold(text), pieces) : fold(text) === wanted);
  };
}

/** @param pieces What lies between the stars. A regular expression could backtrack for ever on a service's text. */
function fitsPattern(text: string, pieces: readonly string[]): boolean {
  const [first, last] = [pieces[0] as string, pieces.at(-1) as string];
  let at = first.length;
  for (const piece of pieces.slice(1, -1)) {
    at = text.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return text.startsWith(first) && text.endsWith(last) && at <= text.length - last.length;
}
