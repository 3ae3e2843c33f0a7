import { expected } from "../../error.ts";
import { heartbeatsClaim, MAX_ANCHORED_SECONDS } from "../../identity/heartbeat-claim.ts";
import { bareToken, type Claims, parseToken, tokenReferences } from "../../identity/token.ts";
import { formatTimestamp } from "../../receipt/timestamp.ts";
import type { Authorization } from "../authorize.ts";
import type { Anchoring } from "../notary.ts";
import { CallRefused } from "../refusal.ts";
import { nameOf } from "./folder.ts";
import type { Keeper } from "./keeper.ts";

/** For an issuer whose clock runs ahead, or a token that begins a little later. */
const AHEAD_SECONDS = 86_400;

type Authorize = (token: string | undefined) => Promise<Authorization>;

/** The two ways in which an anchor learns of a token. */
interface Learner {
  /** From a call, which is refused if the token names this service and cannot have its heartbeats. */
  authorize: Authorize;
  /** From being told. */
  anchor(token: string | undefined): Promise<Anchoring>;
}

export function createLearner(
  service: string,
  authorizeToken: Authorize,
  keeper: Keeper,
  onFull: (refusal: CallRefused) => void,
): Learner {
  /** The keeper's name for each token that has come before. */
  const names = new WeakMap<Claims, string>();

  /**
   * Being named is enough, even for a token that could make no call here: one that is not valid
   * yet, or is meant for other services.
   */
  async function learn(token: string | undefined, claims: Claims): Promise<CallRefused | undefined> {
    if (keeper.holds(names.get(claims) ?? "")) return undefined;
    let terms: ReturnType<typeof heartbeatsClaim>;
    try {
      terms = heartbeatsClaim(claims);
    } catch (thrown) {
      // This service may be the anchor that was meant.
      const { code, message } = expected(thrown);
      return new CallRefused(401, code, message);
    }
    const now = Date.now() / 1000;
    if (!terms?.anchors.includes(service) || terms.until <= now) return undefined;
    if (terms.until > now + MAX_ANCHORED_SECONDS + AHEAD_SECONDS)
      return new CallRefused(401, "token-not-yet-valid", "the token ends too far ahead to be anchored yet");
    const references = tokenReferences(parseToken(bareToken(token as string)));
    const name = nameOf(service, references, terms.until);
    names.set(claims, name);
    const refusal = await keeper.hold(name, { reference: references[0] as Uint8Array, claims });
    if (refusal?.code === "anchor-full") onFull(refusal);
    return refusal;
  }

  return {
    async authorize(token) {
      const authorization = await authorizeToken(token);
      const { claims, recipient, refusal } = authorization;
      if (claims.sello_heartbeats === undefined || !recipient) return authorization;
      const unanchored = await learn(token, claims);
      return { ...authorization, refusal: refusal ?? unanchored };
    },
    async anchor(token) {
      const { claims, recipient, refusal } = await authorizeToken(token);
      if (!recipient) throw refusal ?? new CallRefused(401, "owner-key-missing", "the token names no owner");
      const unanchored = await learn(token, claims);
      if (unanchored) throw unanchored;
      const terms = heartbeatsClaim(claims);
      if (!terms?.anchors.includes(service))
        throw new CallRefused(403, "not-an-anchor", `the token does not name ${service} as an anchor`);
      if (terms.until * 1000 <= Date.now())
        throw new CallRefused(401, "token-expired", "the token has expired");
      return { service, interval: terms.interval, until: formatTimestamp(terms.until * 1000) };
    },
  };
}
