import type { Period } from "./traces.ts";

/** Tried in turn, so that a receipt goes to the span that it falls in before one that it is merely near. */
const REACHES_MS = [0, 2, 50, 1000, 10_000];

/**
 * Pairs periods one to one with times at most `reach` outside them: as many as can be paired,
 * and the nearest where that costs no pair. It takes O(n log n), however they overlap.
 */
export function pairByTime<P extends Period, T extends { time: number }>(
  periods: readonly P[],
  points: readonly T[],
  reach: number,
): [P, T][] {
  const [period, point] = [periods[0], points[0]];
  if (!period || !point) return [];
  if (periods.length + points.length === 2)
    return point.time >= period.start - reach && point.time <= period.end + reach ? [[period, point]] : [];
  const byEnd = periods.toSorted((a, b) => a.end - b.end);
  const byTime = points.toSorted((a, b) => a.time - b.time);
  const most = sweep(byEnd, byTime, [reach]);
  const nearest = sweep(byEnd, byTime, [...REACHES_MS.filter((each) => each < reach), reach]);
  // Under a steady clock error the nearest are each one out, and strand a span at one end and a receipt at the other.
  return nearest.length === most.length ? nearest : most;
}

/** Giving each period, by its end, the earliest free time in reach makes the most pairs at that reach. */
function sweep<P extends Period, T extends { time: number }>(
  byEnd: P[],
  byTime: T[],
  reaches: number[],
): [P, T][] {
  const pairs: [P, T][] = [];
  // Leads from a taken point towards the next free one.
  const next = Array.from({ length: byTime.length + 1 }, (_, i) => i);
  let waiting = byEnd;
  for (const reach of reaches) {
    waiting = waiting.filter((period) => {
      let at = firstFrom(byTime, ({ time }) => time >= period.start - reach);
      while (next[at] !== at) at = next[at] = next[next[at] as number] as number;
      const point = byTime[at];
      if (!point || point.time > period.end + reach) return true;
      next[at] = at + 1;
      pairs.push([period, point]);
      return false;
    });
  }
  return pairs;
}

/** The first index at which a test passes that, once passed, always does. */
function firstFrom<T>(sorted: readonly T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(sorted[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The same times, as periods that are in order and apart. */
export function joined(periods: Iterable<Period>): Period[] {
  const apart: Period[] = [];
  for (const { start, end } of [...periods].sort((a, b) => a.start - b.start)) {
    const last = apart.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else apart.push({ start, end });
  }
  return apart;
}

/** @param periods From `joined`. */
export function isWithin(periods: readonly Period[], time: number): boolean {
  return (periods[firstFrom(periods, ({ end }) => end >= time)]?.start ?? Infinity) <= time;
}
