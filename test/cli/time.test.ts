import { afterEach, expect, test, vi } from "vitest";
import { parseDuration, parseEndTime, parseTime } from "../../cli/time.ts";

afterEach(() => void vi.useRealTimers());

test.each([
  ["90s", 90],
  ["1h30m", 5400],
  [" 7 Days ", 604_800],
  ["1.5H", 5400],
])("the duration %j is %d seconds", (typed, seconds) => expect(parseDuration(typed)).toBe(seconds * 1000));

test.each([
  ["2027-01-31", "2027-01-31T00:00:00Z"],
  ["2027-01-31t09:30:00z", "2027-01-31T09:30:00Z"],
  ["2027-01-31 9:30 UTC", "2027-01-31T09:30:00Z"],
  ["2027-01-31T09:30:00,25+05:30", "2027-01-31T04:00:00.250Z"],
  ["2027-01-31T23:30-0100", "2027-02-01T00:30:00Z"],
  ["2h ago", "2027-03-01T10:00:00Z"],
  ["NOW", "2027-03-01T12:00:00Z"],
])("%j is the time %s", (typed, time) => {
  vi.setSystemTime("2027-03-01T12:00:00Z");
  expect(parseTime(typed)).toBe(Date.parse(time));
});

test.each([
  ["01/02/2027", /either way round/],
  ["2027-01-31T09:30", /local time or UTC/],
  ["2027-02-30", /no such date/],
  ["2027-13-01", /no such date/],
  ["3M", /minutes or months/],
  ["2y", /units/],
  ["0s", /from a second/],
  ["5", /Give a time/],
  ["", /Give a time/],
])("%j is refused, with its cause", (typed, cause) => expect(() => parseTime(typed)).toThrow(cause));

test("a window that ends on a date takes in that whole day", () => {
  expect(parseEndTime(" 2027-01-31 ")).toBe(Date.parse("2027-02-01T00:00:00Z"));
  expect(parseEndTime("2027-01-31T00:00Z")).toBe(Date.parse("2027-01-31T00:00:00Z"));
});
