import { toSeconds } from "../../src/display.ts";

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

const relative = new Intl.RelativeTimeFormat("en");

/** Such as `2026-03-14 09:26:53`, in UTC. */
export function clockTime(time: number | string): string {
  return toSeconds(new Date(time).toISOString());
}

export function ago(ageMs: number): string {
  const unit = UNITS.find(([, length]) => ageMs >= length);
  return unit ? relative.format(-Math.floor(ageMs / unit[1]), unit[0]) : "just now";
}
