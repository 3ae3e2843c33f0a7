import type { Status } from "../../src/receipt/body.ts";
import type { Row } from "../wire.ts";

const MAX_LANES = 5;
const TICK_PX = 76;
const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n * SECOND, n * MINUTE]),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7].map((n) => n * DAY),
].sort((a, b) => a - b);

export type Counts = Record<Status, number>;

export interface Lane {
  /** Undefined for the lane that the least busy services share. */
  service?: string;
  calls: number;
  buckets: Counts[];
}

/** Calls, counted in `length` buckets of `step` milliseconds from `start`. */
export interface Histogram {
  start: number;
  step: number;
  length: number;
  lanes: Lane[];
  /** The calls in the fullest bucket of any lane. */
  peak: number;
}

/** @param rows Newest first, and at least one. */
export function histogramOf(rows: readonly Row[], maxBuckets: number): Histogram {
  const [first, last] = [(rows.at(-1) as Row).time, (rows[0] as Row).time];
  const least = (last - first) / (maxBuckets - 1);
  const step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const start = Math.floor(first / step) * step;
  const length = Math.floor((last - start) / step) + 1;

  const totals = new Map<string, number>();
  for (const { service, count = 1 } of rows) totals.set(service, (totals.get(service) ?? 0) + count);
  const busiest = [...totals].sort((a, b) => b[1] - a[1]).map(([service]) => service);
  const named = (busiest.length > MAX_LANES ? busiest.slice(0, MAX_LANES - 1) : busiest).sort();
  const lanes = (named.length < totals.size ? [...named, undefined] : named).map(
    (service): Lane => ({ service, calls: 0, buckets: Array.from({ length }, noCalls) }),
  );
  for (const { service, time, status, count = 1 } of rows) {
    // A service that is not named is at -1, which is the last lane.
    const lane = lanes.at(named.indexOf(service)) as Lane;
    lane.calls += count;
    (lane.buckets[Math.floor((time - start) / step)] as Counts)[status] += count;
  }
  const peak = Math.max(...lanes.flatMap(({ buckets }) => buckets.map(totalOf)));
  return { start, step, length, lanes, peak };
}

/** Over all lanes, from one bucket to another, both included. */
export function countsIn({ lanes }: Histogram, from: number, to: number): Counts {
  const sum = noCalls();
  for (const { success, error, denied } of lanes.flatMap(({ buckets }) => buckets.slice(from, to + 1))) {
    sum.success += success;
    sum.error += error;
    sum.denied += denied;
  }
  return sum;
}

export function totalOf({ success, error, denied }: Counts): number {
  return success + error + denied;
}

/** The buckets to label, at round times and with room for each label. */
export function ticksOf({ start, step, length }: Histogram, width: number): { at: number; label: string }[] {
  const room = (TICK_PX * length) / Math.max(width, TICK_PX);
  const least = step * Math.ceil(room);
  const every = STEPS.find((next) => next >= least && next % step === 0) ?? least;
  return Array.from({ length }, (_, at) => at).flatMap((at) => {
    const time = start + at * step;
    if (time % every !== 0 || at + room > length) return [];
    const [date, clock] = new Date(time).toISOString().split("T") as [string, string];
    return { at, label: time % DAY === 0 ? date : clock.slice(0, every < MINUTE ? 8 : 5) };
  });
}

function noCalls(): Counts {
  return { success: 0, error: 0, denied: 0 };
}
