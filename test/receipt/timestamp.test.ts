import fc from "fast-check";
import { expect, test } from "vitest";
import { formatTimestamp, parseTimestamp, wholeSeconds } from "../../src/receipt/timestamp.ts";

test("any time from 1970 to 9999 is read back, and a whole second has no fraction", () =>
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 253_402_300_799_999 }), (time) => {
      expect(parseTimestamp(formatTimestamp(time))).toBe(time);
      expect(formatTimestamp(wholeSeconds(time))).toBe(`${new Date(time).toISOString().slice(0, 19)}Z`);
    }),
  ));

test.for([
  ["2028-02-29t10:00:00z", "2028-02-29T10:00:00Z"],
  ["2027-01-02T10:00:00+00:00", "2027-01-02T10:00:00Z"],
  ["2027-01-02T10:00:00.5Z", "2027-01-02T10:00:00.500Z"],
  ["2027-01-02T10:00:00.999999999Z", "2027-01-02T10:00:00.999Z"],
  ["2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"],
])("%s is %s", ([text, same]) => {
  expect(parseTimestamp(text)).toBe(Date.parse(same));
});

test.for([
  "2027-02-29T00:00:00Z",
  "2027-04-31T00:00:00Z",
  "2027-13-01T00:00:00Z",
  "2027-01-00T00:00:00Z",
  "2027-01-02T24:00:00Z",
  "2027-01-02T10:60:00Z",
  "2027-01-02T10:00:60Z",
  "2027-01-02T10:00:00",
  "2027-01-02T10:00:00+01:00",
  "2027-01-02 10:00:00Z",
  "2027-01-02T10:00Z",
  "2027-01-02T10:00:00.Z",
  "2027-01-02T10:00:00Z\n",
  "2027-01-02",
  "",
])("%j is not a time in UTC", (text) => {
  expect(parseTimestamp(text)).toBeUndefined();
});
