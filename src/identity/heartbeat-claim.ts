import { SelloError } from "../error.ts";
import type { Claims } from "./token.ts";

const DAY = 86_400;
const MAX_ANCHORS = 8;
const MAX_HEARTBEATS = 10_000;
export const MAX_ANCHORED_SECONDS = 90 * DAY;

/** When heartbeats are due. All are whole seconds, and the times are Unix times. */
export interface Schedule {
  interval: number;
  from: number;
  /** Exclusive. */
  until: number;
}

/** What a token asks of its anchors. */
export interface HeartbeatTerms extends Schedule {
  /** Service identifiers. */
  anchors: string[];
}

/** The terms of a token's `sello_heartbeats`, if it has that claim. */
export function heartbeatsClaim({
  sello_heartbeats: claim,
  iat,
  nbf,
  exp,
}: Claims): HeartbeatTerms | undefined {
  if (claim === undefined) return undefined;
  if (typeof exp !== "number") throw invalid("the token has no exp, so they would never end");
  const starts = [iat, nbf].filter((time) => typeof time === "number");
  if (starts.length === 0) throw invalid("the token has neither iat nor nbf, so they have no beginning");
  return parseTerms({ ...(claim as object), from: Math.floor(Math.max(...starts)), until: Math.floor(exp) });
}

/** Terms from outside, held to the bounds. Members that it does not know are dropped. */
export function parseTerms(given: unknown): HeartbeatTerms {
  const { anchors, interval, from, until } = (given ?? {}) as HeartbeatTerms;
  const isNamed = (anchor: unknown): boolean => typeof anchor === "string" && anchor !== "";
  if (
    !Array.isArray(anchors) ||
    anchors.length < 1 ||
    anchors.length > MAX_ANCHORS ||
    !anchors.every(isNamed)
  )
    throw invalid(`"anchors" must list 1 to ${MAX_ANCHORS} service identifiers`);
  const fault = scheduleFault({ interval, from, until });
  if (fault) throw invalid(fault);
  return { anchors: [...new Set(anchors)], interval, from, until };
}

/** Why no anchor would keep this schedule, if there is a reason. */
export function scheduleFault({ interval, from, until }: Schedule): string | undefined {
  if (!Number.isInteger(interval) || interval < 1 || interval > DAY)
    return `"interval" must be a whole number of seconds from 1 to ${DAY}`;
  // Heartbeats carry these times, and some readers decode no larger number.
  if (![from, until].every((time) => Number.isInteger(time) && time >= 0 && time < 2 ** 32))
    return "the token's times must be seconds since 1970, below 2^32";
  if (until <= from) return "the token expires before it begins";
  if (until - from > MAX_ANCHORED_SECONDS) return `the token lasts over ${MAX_ANCHORED_SECONDS / DAY} days`;
  const shortest = Math.ceil((until - from) / MAX_HEARTBEATS);
  if (interval >= shortest) return undefined;
  return `an anchor makes at most ${MAX_HEARTBEATS} for a token; shorten its life, or make the interval at least ${shortest} s`;
}

function invalid(reason: string): SelloError {
  return new SelloError("token-heartbeats-invalid", `the token's heartbeats cannot be kept: ${reason}`);
}
