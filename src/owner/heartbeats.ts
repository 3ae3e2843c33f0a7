import { toHex } from "../crypto/bytes.ts";
import { type Schedule, scheduleFault } from "../identity/heartbeat-claim.ts";
import type { AnchoredToken } from "../identity/references.ts";
import { HEARTBEAT } from "../receipt/heartbeat.ts";
import { FIELD } from "../receipt/own-fields.ts";
import { formatTimestamp } from "../receipt/timestamp.ts";
import type { Attestation, VerifiedReceipt } from "./check-receipt.ts";
import { MAX_CLOCK_SKEW_MS } from "./check-revocation.ts";
import type { AnchorReport } from "./report.ts";

const NO_HASH = toHex(HEARTBEAT.inputHash);

/** What a heartbeat says. `previous` is when the one before it fell due, if the anchor made one. */
type Said = Schedule & { previous?: number };

/** One heartbeat, however many logs hold it. Times are Unix milliseconds. */
export interface Beat {
  time: number;
  /** When a log first took it. */
  logged: number;
  previous?: number;
}

/** What one anchor owes one token, and what the logs hold of that. */
export interface Watch {
  service: string;
  tokenReference: string;
  schedule: Schedule;
  /** Whether the schedule is the token's, and not only the anchor's word. */
  isNamed: boolean;
  /** Oldest first. */
  beats: Beat[];
}

/** Undefined for any receipt that is not a heartbeat in every part, which thus stays in the timeline. */
export function heartbeatOf(receipt: Omit<Attestation, "kid" | "tokenReference">): Said | undefined {
  const { actionType, status, inputHash, outputHash, outcome, fields, service } = receipt;
  if (actionType !== HEARTBEAT.actionType || status !== HEARTBEAT.status || outcome) return undefined;
  if (inputHash !== NO_HASH || outputHash !== NO_HASH) return undefined;
  const said = (fields[service] as Record<string, Said | null> | undefined)?.[FIELD.heartbeat];
  if (!said || scheduleFault(said)) return undefined;
  const { interval, from, until, previous } = said;
  if (previous === undefined) return { interval, from, until };
  return Number.isInteger(previous) ? { interval, from, until, previous } : undefined;
}

/**
 * A watch for each anchor that a known token names, and for each other that has made heartbeats.
 *
 * @param tokens By reference.
 */
export function watchesOf(
  heartbeats: readonly VerifiedReceipt[],
  tokens: ReadonlyMap<string, AnchoredToken>,
): Watch[] {
  const watches = new Map<string, Watch>();
  function watchOf(service: string, tokenReference: string, schedule: Schedule, isNamed: boolean): Watch {
    const key = `${tokenReference} ${service}`;
    const watch = watches.get(key) ?? { service, tokenReference, schedule, isNamed, beats: [] };
    watches.set(key, watch);
    return watch;
  }

  for (const token of tokens.values())
    for (const service of token.anchors) watchOf(service, token.reference, token, true);
  const ordered = heartbeats.toSorted(
    (a, b) => a.timestamp - b.timestamp || a.integratedTime - b.integratedTime,
  );
  const newest = new Map<Watch, number>();
  for (const receipt of ordered) {
    const { service, tokenReference, timestamp, integratedTime: logged } = receipt;
    const said = heartbeatOf(receipt) as Said;
    const watch = watchOf(service, tokens.get(tokenReference)?.reference ?? tokenReference, said, false);
    // A copy in a second log, or a replay.
    if (newest.get(watch) === timestamp) continue;
    newest.set(watch, timestamp);
    // Or an anchor could make a day's heartbeats at once, and then stop.
    const time = Math.min(timestamp, logged + MAX_CLOCK_SKEW_MS);
    watch.beats.push({ time, logged, previous: said.previous && said.previous * 1000 });
  }
  for (const { beats } of watches.values()) beats.sort((a, b) => a.time - b.time);
  return [...watches.values()];
}

export function summaryOf(
  { service, tokenReference, schedule, isNamed, beats }: Watch,
  agent: string | undefined,
): AnchorReport {
  const { interval, from, until } = schedule;
  const delays = beats.map(({ time, logged }) => logged - time).filter((delay) => delay > interval * 1000);
  const last = beats.at(-1);
  return {
    ...(agent !== undefined && { agent }),
    service,
    tokenReference,
    named: isNamed,
    interval,
    from: formatTimestamp(from * 1000),
    until: formatTimestamp(until * 1000),
    count: beats.length,
    last: last ? formatTimestamp(last.time) : null,
    delayed: delays.length,
    longestDelayMs: delays.reduce((longest, delay) => Math.max(longest, delay), 0),
  };
}
