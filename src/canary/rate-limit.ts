import { LRUCache } from "lru-cache";
import { CanaryRefused } from "./refusal.ts";
import type { Settings } from "./settings.ts";

/** Past this the idlest window is forgotten, which refuses nobody. */
const MAX_WINDOWS = 65_536;

/** A fixed window for each key, from its first request. The function throws once that is used up. */
export function createRateLimit(
  { rateLimit, rateWindowSeconds }: Settings,
  now: () => number,
): (key: string) => void {
  const windows = new LRUCache<string, { start: number; used: number }>({ max: MAX_WINDOWS });
  const length = rateWindowSeconds * 1000;
  return (key) => {
    const time = now();
    let window = windows.get(key);
    // A clock that was set back must not stretch a window.
    if (!window || time < window.start || time >= window.start + length) {
      window = { start: time, used: 0 };
      windows.set(key, window);
    }
    if (++window.used <= rateLimit) return;
    const wait = Math.ceil((window.start + length - time) / 1000);
    const message = `over ${rateLimit} such requests in ${rateWindowSeconds} s; try again in ${wait} s`;
    throw new CanaryRefused(429, "rate-limited", message, wait);
  };
}
