import { toText } from "../crypto/bytes.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { expected, SelloError } from "../error.ts";
import { bareToken, type Claims, logsClaim, ownerKeyClaim, recipientsClaim } from "../identity/token.ts";
import { type AuthenticToken, checkTokenUse, type TokenVerifier } from "../identity/token-verifier.ts";
import { type Action, encodeBody, type Fields } from "../receipt/body.ts";
import { FIELD } from "../receipt/own-fields.ts";
import { createSealer, type Sealer } from "../receipt/seal.ts";
import type { Sealed } from "./outbox/record.ts";
import { CallRefused } from "./refusal.ts";

interface AuthorizerOptions {
  service: string;
  /** The key that signs now. */
  key(): SigningKey;
  /** The canonical URLs of the logs that the service trusts. */
  logs: readonly string[];
  verifyToken: TokenVerifier;
  audiences: readonly string[];
  allowTokensWithoutOwnerKey?: boolean;
}

/** How to write receipts for one token. It is the same object for as long as the token is cached. */
export interface Recipient {
  readonly logs: readonly string[];
  /** One body, sealed separately for each log. */
  seal(action: Action, fields?: Fields): Promise<Sealed[]>;
}

/** What an authentic token may do now. */
export interface Authorization {
  claims: Claims;
  /** Absent if its owner cannot be sent a receipt. */
  recipient?: Recipient;
  /** Present if the call must not run. */
  refusal?: CallRefused;
}

/**
 * The step that makes receipts, with no storage in it. It throws for a token that is not authentic.
 *
 * @example
 * const { recipient, refusal } = await authorize(token);
 * const [{ envelope }] = await recipient.seal(action);
 */
export function createAuthorizer(
  options: AuthorizerOptions,
): (token: string | undefined) => Promise<Authorization> {
  const recipients = new WeakMap<AuthenticToken, Recipient>();

  async function authenticate(token: string | undefined): Promise<AuthenticToken> {
    const text = typeof token === "string" ? bareToken(token) : "";
    if (text === "") throw new CallRefused(401, "token-missing", "this call needs a bearer token");
    try {
      return await options.verifyToken(text);
    } catch (cause) {
      const { code, message } = expected(cause);
      if (code !== "issuer-unavailable") throw new CallRefused(401, code, message);
      throw new CallRefused(503, code, "the issuer's keys cannot be had just now; try again later", {
        cause,
      });
    }
  }

  return async (token) => {
    const authentic = await authenticate(token);
    const { claims } = authentic;
    let recipient = recipients.get(authentic);
    let refusal: CallRefused | undefined;
    const refuse = (thrown: unknown): void => {
      const { code, message } = expected(thrown);
      refusal = new CallRefused(code === "no-shared-log" ? 403 : 401, code, message);
    };
    const wantsNone = claims.owner_hpke_pk === undefined && claims.sello_recipients === undefined;
    if (!recipient && !(options.allowTokensWithoutOwnerKey && wantsNone)) {
      try {
        recipient = recipientOf(authentic, options);
        recipients.set(authentic, recipient);
      } catch (thrown) {
        refuse(thrown);
      }
    }
    try {
      checkTokenUse(claims, options.audiences);
    } catch (thrown) {
      refuse(thrown);
    }
    return { claims, recipient, refusal };
  };
}

export function recipientOf({ claims, reference }: AuthenticToken, options: AuthorizerOptions): Recipient {
  const { service } = options;
  const ownerKey = ownerKeyClaim(claims);
  const recipients = recipientsClaim(claims);
  // They are named in the body, since keys in the header would let anyone link a recipient's receipts.
  const naming = recipients.length > 0 && {
    [FIELD.recipients]: recipients.map((key) => toText(key, "base64url")),
  };
  const named = logsClaim(claims);
  const logs = options.logs.filter((url) => named.length === 0 || named.includes(url));
  if (logs.length === 0) {
    throw new SelloError(
      "no-shared-log",
      `the token's sello_logs names none of this service's logs: ${options.logs.join(", ")}`,
    );
  }
  let key: SigningKey | undefined;
  let sealers: { log: string; seal: Sealer }[] = [];
  return {
    logs,
    async seal(action, fields) {
      const current = options.key();
      if (current !== key) {
        key = current;
        const route = { service, key, tokenReference: reference, ownerKey, recipients };
        sealers = logs.map((log) => ({ log, seal: createSealer({ ...route, logUrl: log }) }));
      }
      const own = naming ? { ...fields, ...naming } : fields;
      const body = encodeBody(action, reference, own && { service, fields: own });
      const sealed: Sealed[] = [];
      for (const { log, seal } of sealers) sealed.push({ log, envelope: await seal(body) });
      return sealed;
    },
  };
}
