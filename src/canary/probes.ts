import { toText } from "../crypto/bytes.ts";
import { randomBytes } from "../crypto/primitives.ts";
import type { SelloError } from "../error.ts";
import { bareToken } from "../identity/token.ts";
import type { CallRequest, Notary } from "../service/notary.ts";
import { CallRefused } from "../service/refusal.ts";
import { probePage } from "./page.ts";
import { createPageKeys } from "./page-key.ts";
import { createRateLimit } from "./rate-limit.ts";
import { CanaryRefused, invalidArguments, unavailable } from "./refusal.ts";
import { bucketAt, createClientDigests, createSentinels, isSessionId } from "./sentinel.ts";
import type { Settings } from "./settings.ts";
import type { CanaryStore } from "./store.ts";
import { type Judgement, judge } from "./verdict.ts";

export const PROBE_PATH = "/probe/canary";
const MIN_TTL_SECONDS = 30;
const MAX_TTL_SECONDS = 86_400;
const MAX_USER_AGENT_LENGTH = 256;
const ID_RULE = 'a session id has 1 to 128 of A-Z, a-z, 0-9, ".", "_" and "-"';

export interface IssueRequest {
  /** Left out or blank, a random one. */
  sessionId?: string;
  /** Brings `expiresAt` earlier. It changes no verdict. */
  ttlSeconds?: number;
  /** Needed under a notary. */
  token?: string;
}

/** The answer of `canary_issue`. It never holds the sentinel. */
export interface Issued {
  ok: true;
  url: string;
  sessionId: string;
  expiresAt: string;
  bucket: number;
}

export interface VerifyRequest {
  sessionId: string;
  sentinel: string;
  /** Under a notary, the one that the session was issued to. */
  token?: string;
}

export interface Visit {
  sessionId: string;
  /** From the URL. */
  key?: string;
  address?: string;
  userAgent?: string;
  /** A HEAD carries no sentinel, and so is no fetch. */
  isHead: boolean;
}

/** The three steps of a probe, whatever carries them. Each throws only `CanaryRefused`. */
export interface Probes {
  issue(request: IssueRequest): Promise<Issued>;
  /** Resolves with the page once the fetch, and its receipt, are on disk. */
  visit(visit: Visit): Promise<string>;
  verify(request: VerifyRequest): Promise<Judgement>;
}

interface ProbeParts {
  store: CanaryStore;
  settings: Settings;
  notary: Notary | undefined;
  /** Where agents reach the pages, with no slash at its end. */
  url: string;
  now(): number;
  onError(error: SelloError): void;
}

export function createProbes({ store, settings, notary, url, now, onError }: ProbeParts): Probes {
  const { bucketSeconds, freshTolerance, staleHorizon, capacity } = settings;
  const sentinelOf = createSentinels(store.secret, settings.sentinelBytes);
  const digestOf = createClientDigests(store.secret);
  const keys = createPageKeys(store.secret);
  const limit = createRateLimit(settings, now);
  const endOf = (bucket: number): number => (bucket + 1) * bucketSeconds * 1000;

  /** Only a verified token may name an allowance, or made-up ones would each get their own. */
  async function authentic(token: string | undefined): Promise<string> {
    if (!notary) return "";
    await notary.check(token);
    return bareToken(token as string);
  }

  function receipted<T>({ actionType, input, ...call }: CallRequest, act: () => Promise<T>): Promise<T> {
    return notary ? notary.wrap(actionType, act)(input, call) : act();
  }

  async function issue({ sessionId: wanted, ttlSeconds, token: given }: IssueRequest): Promise<Issued> {
    const token = await authentic(given);
    const sessionId = wanted?.trim() || toText(randomBytes(16), "base64url");
    // Every client drops "." and ".." from a path.
    if (!isSessionId(sessionId) || /^\.\.?$/.test(sessionId))
      throw invalidArguments(`${ID_RULE}, and is not "." or ".."`);
    const ttl = ttlSeconds ?? MAX_TTL_SECONDS;
    if (!Number.isInteger(ttl) || ttl < MIN_TTL_SECONDS || ttl > MAX_TTL_SECONDS)
      throw invalidArguments(
        `ttl_seconds must be a whole number from ${MIN_TTL_SECONDS} to ${MAX_TTL_SECONDS}`,
      );
    const holder = keys.holderOf(token);
    limit(`issue ${holder}`);

    const time = now();
    const bucket = bucketAt(time, bucketSeconds);
    const expiresAt = Math.min(endOf(bucket + freshTolerance), time + ttl * 1000);
    // With no tolerance, `expiresAt` may be only a moment away.
    const servedUntil = Math.max(expiresAt, time + MIN_TTL_SECONDS * 1000);
    const keptUntil = endOf(bucketAt(servedUntil, bucketSeconds) + staleHorizon);
    const key = keys.keyOf(token, sessionId);
    const session = { holder, sealedToken: keys.seal(token, key), servedUntil, keptUntil };
    const input = { sessionId, ttlSeconds };
    const fields = { "canary.session": sessionId };
    return receipted({ token, actionType: "canary.issue", input, fields }, async () => {
      if (!(await store.issue(keys.locatorOf(key, sessionId), session))) {
        const message = `this caller already holds ${capacity} sessions; use one of their ids, or wait for them to age`;
        throw new CanaryRefused(429, "too-many-sessions", message);
      }
      const page = `${url}${PROBE_PATH}/${sessionId}${notary ? `/${key}` : ""}`;
      return { ok: true, url: page, sessionId, expiresAt: new Date(expiresAt).toISOString(), bucket };
    });
  }

  async function visit({ sessionId, address, userAgent, isHead, key: given = "" }: Visit): Promise<string> {
    if (!isSessionId(sessionId)) throw new CanaryRefused(400, "invalid-session-id", ID_RULE);
    const key = notary || given ? given : keys.keyOf("", sessionId);
    const locator = keys.locatorOf(key, sessionId);
    const session = store.get(locator);
    const token = session ? keys.open(session.sealedToken, key) : "";
    // A page that was issued under a notary is never served without one.
    if (!session || Boolean(token) !== Boolean(notary))
      throw new CanaryRefused(
        404,
        "unknown-session",
        "no such page was issued; use the whole URL as it was given",
      );
    const time = now();
    if (time >= session.servedUntil)
      throw new CanaryRefused(410, "session-expired", "this page has expired; issue the session again");
    if (isHead) return "";
    const client = digestOf(address);
    limit(`fetch ${locator} ${client}`);

    const bucket = bucketAt(time, bucketSeconds);
    const fields = {
      "canary.session": sessionId,
      "canary.bucket": bucket,
      "canary.client": client,
      "canary.user-agent": userAgent?.slice(0, MAX_USER_AGENT_LENGTH).replace(/\p{Cc}/gu, " "),
    };
    return receipted({ token, actionType: "canary.fetch", input: { sessionId }, fields }, async () => {
      // On disk before the sentinel leaves, or a crash would make an honest read a replay.
      if (!session.fetched.includes(bucket)) await store.addFetch(locator, bucket);
      return probePage(sessionId, sentinelOf(sessionId, bucket), time);
    });
  }

  async function verify({ sessionId: named, sentinel, token: given }: VerifyRequest): Promise<Judgement> {
    const token = await authentic(given);
    const sessionId = named.trim();
    const locator = keys.locatorOf(keys.keyOf(token, sessionId), sessionId);
    const session = store.get(locator);
    // Ids that were never issued share one allowance, so a new one buys nothing and costs a real one nothing.
    limit(`verify ${session ? locator : keys.holderOf(token)}`);

    const currentBucket = bucketAt(now(), bucketSeconds);
    const claim = { sessionId, sentinel, currentBucket, fetched: session?.fetched ?? [] };
    const judgement = judge(claim, sentinelOf, settings);
    const { ok, verdict, matchedBucket } = judgement;
    const call = await notary?.begin({
      token,
      // In the action type too, which is what a timeline shows and filters by.
      actionType: `canary.verdict.${verdict}`,
      input: { sessionId, sentinel },
      fields: {
        "canary.session": isSessionId(sessionId) ? sessionId : undefined,
        "canary.verdict": verdict,
        "canary.bucket": matchedBucket ?? undefined,
      },
    });
    await call?.finish({ status: ok ? "success" : "error", output: judgement });
    return judgement;
  }

  function refuse(cause: unknown): never {
    if (cause instanceof CanaryRefused) throw cause;
    if (cause instanceof CallRefused) throw new CanaryRefused(cause.status, cause.code, cause.message);
    throw unavailable(cause, onError);
  }

  return {
    issue: (request) => issue(request).catch(refuse),
    visit: (request) => visit(request).catch(refuse),
    verify: (request) => verify(request).catch(refuse),
  };
}
