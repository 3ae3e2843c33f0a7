import { SelloError } from "../error.ts";

/** Occam's defaults and ranges. */
export const SETTINGS = {
  bucketSeconds: { fallback: 300, min: 30, max: 3600, meaning: "how long a page keeps one sentinel" },
  freshTolerance: { fallback: 1, min: 0, max: 8, meaning: "for how many more buckets a read is fresh" },
  staleHorizon: { fallback: 24, min: 1, max: 512, meaning: "for how many more buckets it is recognised" },
  sentinelBytes: { fallback: 32, min: 16, max: 32, meaning: "a sentinel's length" },
  capacity: { fallback: 8192, min: 256, max: 1_048_576, meaning: "how many sessions one token may hold" },
  rateLimit: { fallback: 30, min: 1, max: 10_000, meaning: "how many requests of a kind a window allows" },
  rateWindowSeconds: { fallback: 60, min: 1, max: 3600, meaning: "that window's length" },
} as const;

export type Settings = Record<keyof typeof SETTINGS, number>;

/** Fills in the defaults. Nothing is clamped, since verdicts would then follow rules that nobody chose. */
export function settingsOf(given: Partial<Settings>): Settings {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(SETTINGS, name));
  if (unknown) throw new SelloError("usage", `openCanary has no option ${unknown}; see docs/canary.md`);
  const entries = Object.entries(SETTINGS).map(([name, { fallback, min, max }]) => {
    const value = given[name as keyof Settings] ?? fallback;
    if (Number.isInteger(value) && value >= min && value <= max) return [name, value];
    throw new SelloError("usage", `${name} must be a whole number from ${min} to ${max}`);
  });
  const settings: Settings = Object.fromEntries(entries);
  if (settings.staleHorizon > settings.freshTolerance) return settings;
  throw new SelloError(
    "usage",
    `the stale horizon (${settings.staleHorizon}) must exceed the fresh tolerance (${settings.freshTolerance})`,
  );
}
