import type { Registry } from "../identity/registry.ts";
import { formatTimestamp, wholeSeconds } from "../receipt/timestamp.ts";
import { LATE_MS } from "./events.ts";
import type { Beat, Watch } from "./heartbeats.ts";
import type { Finding } from "./report.ts";

/**
 * A restart within one interval leaves under two between heartbeats, or two if it loses one.
 * A stop of three leaves at least three.
 */
const SILENT_INTERVALS = 2.5;
/** Outboxes try a log every 15 s at the longest, so by then they have sent what its outage held up. */
const CATCH_UP_MS = 60_000;

/** Each kind of stretch without a heartbeat, and what can be said of it. */
const KINDS = {
  stopped: ["anchor-silent", "found", "the anchor was not running, or could not store receipts"],
  untold: ["anchor-silent", "found", "the anchor had not learned of the token, or was not running"],
  unheard: ["anchor-silent", "found", "the anchor has stopped, or cannot reach the log"],
  absent: [
    "anchor-silent",
    "found",
    "the anchor was never told of the token, is down, or cannot reach the log",
  ],
  lost: ["heartbeats-lost", "found", "the anchor says that it made them, so they were lost or held back"],
  overdue: ["heartbeats-overdue", "unchecked", "they may only be late, and waiting in the anchor's outbox"],
} as const;

/** What the owner could see. */
interface Sight {
  /** The time up to which every log's answer is known to be whole, if there is one. */
  asOf: number | undefined;
  /** The first `asOf` after the owner last saw a log fail, if it has. */
  backAt?: number;
  registry: Registry;
  /** If set, others' receipts were not opened. */
  services?: readonly string[];
}

/** The anchors' silences, and where the owner could not have heard them, that fact instead. */
export function findSilences(
  watches: readonly Watch[],
  { asOf, backAt, registry, services }: Sight,
): Finding[] {
  if (watches.length === 0) return [];
  if (asOf === undefined)
    return [unchecked("heartbeats were not checked, as a log could not be read in full")];
  const registered = new Set(Array.from(registry.signers.values(), ({ service }) => service));
  const unheard = new Map<string, Finding>();
  const findings = watches.flatMap((watch) => {
    const { service } = watch;
    if (registered.has(service) && (!services || services.includes(service)))
      return silencesOf(watch, asOf, backAt);
    const why = registered.has(service) ? "not among the services that you expect" : "in no registry";
    unheard.set(
      service,
      unchecked(`the heartbeats of ${service} were not checked, as that anchor is ${why}`),
    );
    return [];
  });
  return [...unheard.values(), ...findings];
}

export function silencesOf(watch: Watch, asOf: number, backAt = -Infinity): Finding[] {
  const { schedule, beats } = watch;
  const [interval, start, expiry] = [schedule.interval * 1000, schedule.from * 1000, schedule.until * 1000];
  const end = Math.min(expiry, asOf);
  const isLong = (from: number, until: number): boolean => until - from > SILENT_INTERVALS * interval;
  const findings: Finding[] = [];
  let last = start;

  function kindBefore({ time, logged, previous }: Beat, isFirst: boolean): keyof typeof KINDS {
    if (previous === undefined) return isFirst ? "untold" : "stopped";
    if (isLong(previous, time)) return "stopped";
    // Processes that share an outbox publish apart, so after an outage a later heartbeat can arrive first.
    return asOf - logged < LATE_MS ? "overdue" : "lost";
  }

  for (const [i, beat] of beats.entries()) {
    if (isLong(last, Math.min(beat.time, end)))
      findings.push(findingOf(watch, kindBefore(beat, i === 0), last, Math.min(beat.time, expiry), false));
    last = Math.max(last, beat.time);
  }
  // Or an anchor that never beat would go unnoticed, if the token is too short to hold a silence.
  if (isLong(last, beats.length > 0 ? end : asOf)) {
    const isRecent = asOf - (last + interval) < LATE_MS || asOf - backAt < CATCH_UP_MS;
    const kind = isRecent ? "overdue" : beats.length > 0 ? "unheard" : "absent";
    findings.push(findingOf(watch, kind, last, end, true));
  }
  return findings;
}

/** An open silence grows with each reading. Its message leaves the end out, so that a live view tells it once. */
function findingOf(
  { service, tokenReference, schedule }: Watch,
  kind: keyof typeof KINDS,
  from: number,
  until: number,
  open: boolean,
): Finding {
  const [code, severity, meaning] = KINDS[kind];
  const [since, to] = [from, until].map((time) => formatTimestamp(wholeSeconds(time)));
  const stretch = open ? `since ${since}` : `from ${since} to ${to}`;
  return {
    code,
    severity,
    mayBeLate: open || kind === "overdue",
    message: `no log holds a valid heartbeat of ${service} for token ${tokenReference.slice(0, 8)} ${stretch}, though one was due every ${schedule.interval} s; ${meaning}`,
    silence: { service, tokenReference, from: formatTimestamp(from), until: formatTimestamp(until), open },
  };
}

function unchecked(message: string): Finding {
  return { code: "heartbeats-unchecked", severity: "unchecked", message };
}
