import { SelloError } from "../error.ts";
import type { ReceiptId } from "./notary.ts";

/**
 * 400: the request cannot be put in a receipt. 401: no valid token. 403: a valid token that this
 * service cannot write receipts for. 500: the author's fields are wrong. 503: try again later.
 */
type RefusalStatus = 400 | 401 | 403 | 500 | 503;

/** The notary's refusal of a call. Its message names no path or secret, and may be shown to the agent. */
export class CallRefused extends SelloError {
  override name = "CallRefused";
  /** The HTTP status that says the same. */
  readonly status: RefusalStatus;
  /** The refusal's own `denied` receipt, if the token's owner could be sent one. */
  receipt?: ReceiptId;

  constructor(status: RefusalStatus, code: string, message: string, options?: ErrorOptions) {
    super(code, message, options);
    this.status = status;
  }
}

/**
 * Thrown by a handler or a policy that refuses to act. The receipt says `denied`, with `code` as its reason.
 *
 * @example
 * if (amount > 500) throw new Denied("refunds over 500 need a person", "over-limit");
 */
export class Denied extends SelloError {
  override name = "Denied";
  readonly status = 403;

  constructor(message = "the service's policy denies this call", code = "policy-denied") {
    super(code, message);
  }
}

/** What an author's `authorize` returns. */
export type Verdict = boolean | Promise<boolean>;

/** Only `true` allows: a rule such as `claims.scope?.includes("write")` gives undefined for the very token that it should stop. */
export async function denyUnlessTrue(verdict: Verdict): Promise<void> {
  const given: unknown = await verdict;
  if (given === true) return;
  throw new Denied(given === false ? undefined : `the service's "authorize" did not return true`);
}
