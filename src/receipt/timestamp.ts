const UTC = /^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(?:\.(\d+))?(?:[Zz]|[+-]00:00)$/;
const DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
/** The calendar repeats after 400 years, which keeps `Date.UTC` from reading the year 99 as 1999. */
const CYCLE_MS = 146_097 * 86_400_000;

/** Unix milliseconds of an RFC 3339 time in UTC, or undefined if the text is not one. */
export function parseTimestamp(text: string): number | undefined {
  const match = UTC.exec(text);
  if (!match) return undefined;
  const pair = (at: number): number => (text.charCodeAt(at) - 48) * 10 + text.charCodeAt(at + 1) - 48;
  const year = pair(0) * 100 + pair(2);
  const month = pair(5);
  const day = pair(8);
  const hour = pair(11);
  const minute = pair(14);
  const second = pair(17);
  const isLeapFebruary = month === 2 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const days = isLeapFebruary ? 29 : (DAYS[month - 1] ?? 0);
  // Unix time has no leap second; it counts as the second before.
  const lastSecond = hour === 23 && minute === 59 ? 60 : 59;
  if (day < 1 || day > days || hour > 23 || minute > 59 || second > lastSecond) return undefined;
  const ms = Number((match[1] ?? "").slice(0, 3).padEnd(3, "0"));
  return Date.UTC(year + 400, month - 1, day, hour, minute, Math.min(second, 59), ms) - CYCLE_MS;
}

// `toISOString` is slow, and receipts come many to a second.
let last = { second: Number.NaN, text: "" };

/** RFC 3339 in UTC. A whole second is written without a fraction. */
export function formatTimestamp(time: number): string {
  const second = wholeSeconds(time);
  if (second !== last.second)
    last = { second, text: new Date(second).toISOString().slice(0, -".000Z".length) };
  const ms = Math.floor(time - second);
  return last.text + (ms === 0 ? "Z" : `.${String(ms).padStart(3, "0")}Z`);
}

export function wholeSeconds(time: number): number {
  return Math.floor(time / 1000) * 1000;
}
