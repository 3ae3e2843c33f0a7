import fc from "fast-check";
import { expect, test } from "vitest";
import { countsIn, histogramOf, totalOf } from "../../viewer/page/histogram.ts";
import { matching } from "../../viewer/page/search.ts";
import type { Row } from "../../viewer/wire.ts";

const row = (time: fc.Arbitrary<number>) =>
  fc.record({
    time,
    service: fc.constantFrom(..."abcdefgh"),
    status: fc.constantFrom("success", "error", "denied"),
    count: fc.integer({ min: 1, max: 3 }),
  });
const LAST = Date.parse("9999-12-31T23:59:59Z");
const trails = fc
  .constantFrom(1000, 1e6, 1e9, LAST)
  .chain((max) => fc.array(row(fc.integer({ min: -Math.floor(max / 5), max })), { minLength: 1 }))
  .map((rows) => rows.map((each, id) => ({ ...each, id, actionType: "a" })).sort((a, b) => b.time - a.time));

test("each bar counts exactly the calls that choosing it shows, whatever dates services claim", () => {
  fc.assert(
    fc.property(trails, fc.integer({ min: 12, max: 150 }), (rows, most) => {
      const histogram = histogramOf(rows, most);
      const { start, step, length, lanes } = histogram;
      const calls = (some: Row[]) => some.reduce((sum, { count = 1 }) => sum + count, 0);
      const bars = Array.from({ length }, (_, at) => at);
      expect(length).toBeLessThanOrEqual(most);
      expect(lanes.length).toBeLessThanOrEqual(5);
      expect(totalOf(countsIn(histogram, 0, length - 1))).toBe(calls(rows));
      expect(bars.map((at) => totalOf(countsIn(histogram, at, at)))).toEqual(
        bars.map((at) => calls(matching(rows, { since: start + at * step, until: start + (at + 1) * step }))),
      );
    }),
  );
});

test("a backdated event is still found in the period in which it was logged", () => {
  const backdated: Row = { id: 0, time: 0, logged: 5000, service: "s", actionType: "a", status: "success" };
  expect(matching([backdated], { since: 4000, until: 6000 })).toEqual([backdated]);
  expect(matching([backdated], { since: 5001 })).toEqual([]);
});
