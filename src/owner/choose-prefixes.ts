import { countCrowd } from "../client/crowd.ts";
import { hasPrefix } from "../tlog/prefix.ts";
import { pipeline } from "./inspector.ts";
import type { LogSource } from "./visit.ts";

const REQUESTS_AHEAD = 7;

/**
 * The narrowest prefix of each reference that hides it among so many. It starts from the whole log and
 * adds a bit at a time, because a prefix that turned out too narrow could not be taken back.
 *
 * It adds a bit only if both halves are large enough. Were it to look at its own half alone,
 * stopping beside a large half would show that the reference is in the small one.
 */
export async function choosePrefixes<T extends { reference: Uint8Array }>(
  { api, log }: LogSource,
  subjects: T[],
  among: number,
  signal?: AbortSignal,
): Promise<Map<string, T[]>> {
  const chosen = new Map<string, T[]>();
  for (let level: [string, T[]][] = [["", subjects]]; level.length > 0 && !signal?.aborted; ) {
    const below: typeof level = [];
    await pipeline(
      level,
      REQUESTS_AHEAD,
      ([prefix]) => countCrowd(api, log, { prefix, among }),
      ({ halves, bits }, [prefix, members]) => {
        if (Math.min(...halves) < among) return void chosen.set(prefix, members);
        for (const half of [`${prefix}0`, `${prefix}1`]) {
          const within = members.filter(({ reference }) => hasPrefix(reference, half));
          if (within.length === 0) continue;
          if (half.length < bits) below.push([half, within]);
          else chosen.set(half, within);
        }
      },
    );
    level = below;
  }
  return chosen;
}
