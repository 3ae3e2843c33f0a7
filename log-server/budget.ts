/** What one request holds of a budget. */
export interface Share {
  /** Whether this many more bytes would fit, once slow clients have made way. */
  fits(bytes: number): boolean;
  /** Takes them, if they fit. */
  take(bytes: number): boolean;
  /** The rest of the wait is the log's doing, so the request is no longer to be cut off. */
  settle(): void;
  release(): void;
}

interface Budget {
  /** @param cutOff Ends the request. Its share has been released. */
  open(cutOff: () => void): Share;
  held(): number;
}

/**
 * Bounds the bytes that requests hold between them. When it is full, those that have waited on their
 * clients for over `patienceMs` make way, oldest first. So keeping others out takes sending, or
 * being sent, the whole budget again and again, and not merely sitting on it.
 */
export function createBudget(
  maxBytes: number,
  patienceMs: number,
  now = (): number => performance.now(),
): Budget {
  let held = 0;
  /** Oldest first. */
  const waiting = new Set<{ since: number; evict(): void }>();

  return {
    held: () => held,
    open(cutOff) {
      let own = 0;
      const entry = {
        since: now(),
        evict(): void {
          release();
          cutOff();
        },
      };
      waiting.add(entry);

      function release(): void {
        waiting.delete(entry);
        held -= own;
        own = 0;
      }

      function fits(bytes: number): boolean {
        for (const other of waiting) {
          if (held + bytes <= maxBytes || now() - other.since < patienceMs) break;
          if (other !== entry) other.evict();
        }
        return held + bytes <= maxBytes;
      }

      return {
        fits,
        take(bytes) {
          if (!fits(bytes)) return false;
          held += bytes;
          own += bytes;
          return true;
        },
        settle: () => void waiting.delete(entry),
        release,
      };
    },
  };
}
