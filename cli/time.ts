import { InvalidArgumentError } from "commander";
import { parseTimestamp } from "../src/receipt/timestamp.ts";

// Times and durations as people type them. These parsers suit commander's `argParser`.

const MINUTE = 60_000;
const UNITS: [RegExp, number][] = [
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, 60 * MINUTE],
  [/^(d|days?)$/, 24 * 60 * MINUTE],
  [/^(w|weeks?)$/, 7 * 24 * 60 * MINUTE],
];
const MAX_DURATION_MS = 50 * 366 * 24 * 60 * MINUTE;
const DURATION = /^(?:\d+(?:\.\d+)? *[a-z]+ *)+$/i;
const TIME =
  /^(\d{4}-\d\d-\d\d)(?:(?:t| +)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? *(z|utc|gmt|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?)?$/i;

/** Milliseconds of a duration such as `90s`, `2h`, `1h30m` or `7 days`. */
export function parseDuration(typed: string): number {
  const text = typed.trim();
  if (!DURATION.test(text))
    throw new InvalidArgumentError("Give a number and a unit, such as 15m, 2h or 7d.");
  let total = 0;
  for (const [, count, unit = ""] of text.matchAll(/([\d.]+) *([a-z]+)/gi)) {
    if (unit === "M")
      throw new InvalidArgumentError("M could be minutes or months; write m, or a number of days.");
    const length = UNITS.find(([names]) => names.test(unit.toLowerCase()))?.[1];
    if (!length) throw new InvalidArgumentError("The units are s, m, h, d and w.");
    total += Number(count) * length;
  }
  if (total < 1000 || total > MAX_DURATION_MS)
    throw new InvalidArgumentError("It must be from a second to 50 years.");
  return Math.round(total);
}

/**
 * Unix milliseconds of an RFC 3339 time, of a date (its first moment in UTC), of `now`,
 * or of a duration before now. A time of day needs its offset.
 */
export function parseTime(typed: string): number {
  const text = typed.trim();
  if (text.toLowerCase() === "now") return Date.now();
  const ago = text.replace(/ ago$/i, "");
  if (DURATION.test(ago)) return Date.now() - parseDuration(ago);

  const [, date, minute, second = ":00", zone] = TIME.exec(text) ?? [];
  if (!date) {
    throw new InvalidArgumentError(
      /^\d\d?[/.-]\d\d?[/.-]\d/.test(text)
        ? "The day and the month could be either way round; write YYYY-MM-DD."
        : "Give a time such as 2027-01-31T09:30:00Z, a date such as 2027-01-31, or how long ago, such as 2h.",
    );
  }
  if (minute && !zone) {
    throw new InvalidArgumentError(
      "It could be local time or UTC; end it with Z or an offset such as +01:00.",
    );
  }
  const time = parseTimestamp(`${date}T${(minute ?? "0:00").padStart(5, "0")}${second.replace(",", ".")}Z`);
  if (time === undefined) throw new InvalidArgumentError("There is no such date or time of day.");
  const [, sign, hours = 0, minutes = 0] = /^([+-])(\d\d):?(\d\d)?$/.exec(zone ?? "") ?? [];
  return time - (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE;
}

/** The same for the end of a window, which a bare date takes to the end of its day. */
export function parseEndTime(typed: string): number {
  return parseTime(typed) + (/^\d{4}-\d\d-\d\d$/.test(typed.trim()) ? 24 * 60 * MINUTE : 0);
}
