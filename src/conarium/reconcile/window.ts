import { ConariumError } from "../failure.ts";
import type { Document } from "./document.ts";
import type { Entry, Server, Snapshot } from "./snapshot.ts";
import { parseInstant } from "./time.ts";

/** A statement whose counter rose. */
export interface Pattern {
  queryid: string;
  query: string;
  delta: number;
}

export interface Window {
  /** Unix milliseconds on the database's clock. Both ends are inside. */
  start: number;
  end: number;
  active: { pattern: Pattern; ranElsewhere: boolean }[];
  /** Both snapshots' accounts of the server, or none if another tool took them. */
  servers: Server[];
}

/** What ran between two snapshots. Any sign that the database lost count refuses the whole window. */
export function windowOf(before: Document<Snapshot>, after: Document<Snapshot>): Window {
  const [first, last] = [before.value, after.value];
  const [start, end] = [parseInstant(first.ts) as number, parseInstant(last.ts) as number];
  const differs = (what: string, a: unknown, b: unknown): void => {
    if (a !== b) throw invalid(`the ${what} is ${a} in ${before.path}, but ${b} in ${after.path}`);
  };
  differs("role", first.role, last.role);
  differs("source", first.source, last.source);
  if (end <= start)
    throw invalid(`${after.path} (${last.ts}) must be later than ${before.path} (${first.ts})`);
  if (!first.sello !== !last.sello)
    throw invalid(`only one of ${before.path} and ${after.path} is from "sello conarium snapshot"`);
  differs("database", first.sello?.database, last.sello?.database);
  // A statement that came and went inside the window shows in neither snapshot's entries.
  if (first.sello?.resetAt !== last.sello?.resetAt)
    throw unreliable(`the counters were reset at ${last.sello?.resetAt}, or are another server's`);
  if (first.sello?.evictions !== last.sello?.evictions)
    throw unreliable("the server evicted statements, so pg_stat_statements.max is too low");

  const [earlier, later] = [byQueryid(before), byQueryid(after)];
  for (const [queryid, old] of earlier) {
    const now = later.get(queryid);
    if (!now) throw unreliable(`the pattern ${queryid} disappeared, by a reset or an eviction`);
    if (now.calls < old.calls)
      throw unreliable(`the counter of ${queryid} went backwards, from ${old.calls} to ${now.calls}`);
    if (now.since !== old.since) throw unreliable(`the counter of ${queryid} was reset`);
  }
  const active = last.entries.flatMap(({ queryid, query, calls, callsElsewhere }) => {
    const old = earlier.get(queryid);
    const pattern = { queryid, query: query ?? old?.query ?? "", delta: calls - (old?.calls ?? 0) };
    return pattern.delta > 0 ? { pattern, ranElsewhere: callsElsewhere !== old?.callsElsewhere } : [];
  });
  return { start, end, active, servers: first.sello && last.sello ? [first.sello, last.sello] : [] };
}

function byQueryid({ path, value }: Document<Snapshot>): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  for (const entry of value.entries) {
    if (entries.has(entry.queryid))
      throw invalid(`${path} lists the queryid ${entry.queryid} twice; a snapshot must sum its rows`);
    entries.set(entry.queryid, entry);
  }
  return entries;
}

function invalid(problem: string): ConariumError {
  return new ConariumError("input-invalid", problem);
}

function unreliable(cause: string): ConariumError {
  return invalid(`the window is unreliable: ${cause}; start a new window from the later snapshot`);
}
