import type { JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { counted, printable } from "../../src/display.ts";
import { clockTime } from "../parts/time.ts";
import type { Row } from "../wire.ts";
import { countsIn, type Histogram, histogramOf, type Lane, ticksOf, totalOf } from "./histogram.ts";
import type { Period } from "./search.ts";
import { useSize } from "./size.ts";

/** From the baseline up, so that the rare ones line up and are easy to spot. */
const STACK = ["error", "denied", "success"] as const;
const LEAST_BUCKET_PX = 8;

interface Props {
  /** Newest first, and at least one. */
  rows: Row[];
  onPeriod(period: Period): void;
}

/** Calls over time: a lane for each service, on one scale, stacked by status. */
export function Chart({ rows, onPeriod }: Props): JSX.Element {
  const plot = useRef<HTMLDivElement>(null);
  const { width } = useSize(plot);
  const maxBuckets = Math.max(12, Math.floor(width / LEAST_BUCKET_PX));
  const histogram = useMemo(() => histogramOf(rows, maxBuckets), [rows, maxBuckets]);
  const { start, step, length, lanes, peak } = histogram;
  const bars = useMemo(() => lanes.map((lane) => barsOf(lane, peak)), [lanes, peak]);

  // Times rather than buckets, so that the mark stays put when new calls change the scale.
  const [mark, setMark] = useState<{ anchor: number; cursor: number }>();
  const bucketAt = (time: number): number =>
    Math.max(0, Math.min(length - 1, Math.floor((time - start) / step)));
  const ends = mark ? [bucketAt(mark.anchor), bucketAt(mark.cursor)] : [0, length - 1];
  const [from, to] = [Math.min(...ends), Math.max(...ends)];
  const cursor = ends[1] as number;
  const reading = describe(histogram, from, to);

  function moveTo(bucket: number, extend: boolean): void {
    const time = start + bucket * step;
    setMark((held) => ({ anchor: extend && held ? held.anchor : time, cursor: time }));
  }
  function choose(): void {
    // An empty period would take the chart away, and the keyboard's focus with it.
    if (totalOf(countsIn(histogram, from, to)) === 0) return;
    onPeriod({ since: start + from * step, until: start + (to + 1) * step });
    setMark(undefined);
  }
  function bucketUnder({ clientX }: PointerEvent): number {
    const { left } = (plot.current as HTMLElement).getBoundingClientRect();
    return Math.floor(((clientX - left) / width) * length);
  }
  function onKeyDown(event: KeyboardEvent): void {
    const target = { ArrowLeft: cursor - 1, ArrowRight: cursor + 1, Home: 0, End: length - 1 }[event.key];
    if (target !== undefined) moveTo(mark || event.key === "Home" ? target : cursor, event.shiftKey);
    else if (event.key === "Enter") choose();
    else if (event.key === "Escape") onPeriod({});
    else return;
    event.preventDefault();
  }
  const percent = (buckets: number): string => `${(100 * buckets) / length}%`;

  return (
    <div class="chart">
      <ul class="lane-names" aria-label="Calls by service">
        {lanes.map(({ service, calls }) => (
          <li key={service}>
            <bdi title={service && printable(service)}>{printable(service ?? "All other services")}</bdi>
            <span>{calls.toLocaleString("en")}</span>
          </li>
        ))}
      </ul>
      <div
        ref={plot}
        class="plot"
        role="slider"
        tabIndex={0}
        aria-label="Period. Arrows move, Shift extends, Enter filters, Escape clears."
        aria-valuemin={0}
        aria-valuemax={length - 1}
        aria-valuenow={cursor}
        aria-valuetext={reading}
        onKeyDown={onKeyDown}
        onBlur={() => setMark(undefined)}
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          moveTo(bucketUnder(event), false);
        }}
        onPointerMove={(event) => moveTo(bucketUnder(event), event.buttons === 1)}
        onPointerUp={(event) => event.currentTarget.hasPointerCapture(event.pointerId) && choose()}
        onPointerLeave={() => setMark(undefined)}
      >
        {bars}
        {mark && <div class="mark" style={{ left: percent(from), width: percent(to - from + 1) }} />}
      </div>
      <div class="axis" aria-hidden="true">
        {ticksOf(histogram, width).map(({ at, label }) => (
          <span key={at} class="tick" style={{ left: percent(at) }}>
            {label}
          </span>
        ))}
      </div>
      <p class="reading">
        <span>{reading}</span>
        <span class="legend">
          {STACK.toReversed().map((status) => (
            <span key={status}>
              <i class={status} /> {status}
            </span>
          ))}
          <span>tallest bar: {counted(peak, "call")}</span>
          <span>drag to choose a period</span>
        </span>
      </p>
    </div>
  );
}

function barsOf({ service, buckets }: Lane, peak: number): JSX.Element {
  return (
    <div class="lane" key={service}>
      {buckets.map((counts, at) => (
        <div key={at}>
          {STACK.filter((status) => counts[status] > 0).map((status) => (
            <i key={status} class={status} style={{ height: `${(100 * counts[status]) / peak}%` }} />
          ))}
        </div>
      ))}
    </div>
  );
}

function describe(histogram: Histogram, from: number, to: number): string {
  const { start, step } = histogram;
  const counts = countsIn(histogram, from, to);
  const period = `${clockTime(start + from * step)} to ${clockTime(start + (to + 1) * step)}`;
  const denied = counts.denied.toLocaleString("en");
  return `${period}: ${counted(totalOf(counts), "call")}, ${counted(counts.error, "error")}, ${denied} denied`;
}
