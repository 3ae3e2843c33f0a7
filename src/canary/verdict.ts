import { timingSafeEqual } from "node:crypto";
import { isSessionId, type SentinelOf } from "./sentinel.ts";
import type { Settings } from "./settings.ts";

const QUOTES = "\"'`";

const REASONS = {
  HALLUCINATED: "this is no sentinel of this session within the recognised window",
  REPLAY_SUSPECT: "the sentinel is authentic, but no fetch of this caller's page gave it out",
  READ_VERIFIED: "the sentinel is authentic, was fetched here, and is fresh",
  READ_STALE: "the sentinel is authentic and was fetched here, but is no longer fresh",
} as const;

export type CanaryVerdict = keyof typeof REASONS;

/** The answer of `canary_verify`. It never holds the expected sentinel. */
export interface Judgement {
  /** True for `READ_VERIFIED` and `READ_STALE`. */
  ok: boolean;
  verdict: CanaryVerdict;
  /** The same as `matchedBucket`. */
  bucket: number | null;
  reason: string;
  sessionId: string;
  currentBucket: number;
  matchedBucket: number | null;
  bucketDistance: number | null;
}

export interface Claim {
  sessionId: string;
  sentinel: string;
  currentBucket: number;
  /** The buckets in which the caller's page was fetched. */
  fetched: readonly number[];
}

/** Occam's four verdicts, in its order of precedence. */
export function judge(claim: Claim, sentinelOf: SentinelOf, settings: Settings): Judgement {
  const { sessionId, currentBucket, fetched } = claim;
  const matchedBucket = isSessionId(sessionId) ? matchOf(claim, sentinelOf, settings) : null;
  const bucketDistance = matchedBucket === null ? null : currentBucket - matchedBucket;
  const given = (verdict: CanaryVerdict, ok: boolean): Judgement => {
    const buckets = { currentBucket, matchedBucket, bucketDistance };
    return { ok, verdict, bucket: matchedBucket, reason: REASONS[verdict], sessionId, ...buckets };
  };
  if (matchedBucket === null) return given("HALLUCINATED", false);
  if (!fetched.includes(matchedBucket)) return given("REPLAY_SUSPECT", false);
  const isFresh = Math.abs(currentBucket - matchedBucket) <= settings.freshTolerance;
  return given(isFresh ? "READ_VERIFIED" : "READ_STALE", true);
}

function matchOf(
  { sessionId, sentinel, currentBucket }: Claim,
  sentinelOf: SentinelOf,
  { freshTolerance, staleHorizon }: Settings,
): number | null {
  const claimed = Buffer.from(unquoted(sentinel));
  for (let bucket = currentBucket + freshTolerance; bucket >= currentBucket - staleHorizon; bucket--) {
    const real = Buffer.from(sentinelOf(sessionId, bucket));
    if (real.length !== claimed.length) break;
    if (timingSafeEqual(real, claimed)) return bucket;
  }
  return null;
}

/** A pattern anchored at the end would take quadratic time on a long run of quotes. */
function unquoted(claim: string): string {
  const text = claim.trim();
  let [start, end] = [0, text.length];
  while (start < end && QUOTES.includes(text.charAt(start))) start++;
  while (start < end && QUOTES.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end).trim();
}
