import type { Refusal } from "../src/client/log-api.ts";
import { describeKid } from "../src/identity/registry.ts";

export const DEFAULT_QUOTA = 60_000;

const MINUTE_MS = 60_000;

/** Takes one receipt from a key's allowance, or says why not. */
export type Quota = (kid: string, time: number) => Refusal | undefined;

/** A token bucket for each key, which holds a minute's worth. Only registered keys reach it, so it stays small. */
export function createQuota(perMinute: number): Quota {
  const buckets = new Map<string, { left: number; time: number }>();
  return (kid, time) => {
    const bucket = buckets.get(kid) ?? { left: perMinute, time };
    buckets.set(kid, bucket);
    bucket.left = Math.min(
      perMinute,
      bucket.left + (Math.max(0, time - bucket.time) * perMinute) / MINUTE_MS,
    );
    bucket.time = time;
    if (bucket.left >= 1) {
      bucket.left--;
      return undefined;
    }
    return {
      status: 429,
      code: "quota-exceeded",
      message: `the key ${describeKid(kid)} is over its ${perMinute} receipts a minute; send this one again later`,
      retryAfterMs: Math.max(1000, Math.ceil(((1 - bucket.left) * MINUTE_MS) / perMinute)),
    };
  };
}
