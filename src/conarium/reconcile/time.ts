import { parseTimestamp } from "../../receipt/timestamp.ts";

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const DURATION = /^(\d+(?:\.\d+)?) ?(ms|s|m|h)?$/;
const WITH_OFFSET = /^(\d{4}-\d\d-\d\d)[Tt ]([\d:.]+)(?:[Zz]|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)$/;

export const DURATION_ADVICE = "write a duration such as 500ms, 5s, 2m or 1h";
export const TIME_ADVICE = "write a real time with its zone, such as 2027-01-31T09:30:00.000Z";

/** Milliseconds, by the one grammar that Conarium has for `--skew` and `clocks.skew`. */
export function parseSkew(text: string): number | undefined {
  const [, count, unit = "ms"] = DURATION.exec(text.trim()) ?? [];
  const ms = Math.round(Number(count) * (UNITS[unit] as number));
  return Number.isSafeInteger(ms) ? ms : undefined;
}

/** Unix milliseconds of a time as RFC 3339 or psql writes it. Without a zone it could fall in any window. */
export function parseInstant(text: string): number | undefined {
  const utc = parseTimestamp(text);
  if (utc !== undefined) return utc;
  const [, date, time, sign, hours = 0, minutes = 0] = WITH_OFFSET.exec(text) ?? [];
  const local = parseTimestamp(`${date}T${time}Z`);
  if (local === undefined) return undefined;
  return local - (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}
