import type { SigningKey } from "../crypto/signing-key.ts";
import type { SelloError } from "../error.ts";
import type { Claims } from "../identity/token.ts";
import type { Status } from "../receipt/body.ts";
import type { Outcome } from "../receipt/own-fields.ts";

/**
 * Gives each action of a service its receipt. `openNotary` makes one.
 *
 * @example
 * const call = await notary.begin({ token, actionType: "payments.refund", input });
 * const output = await refund(input);
 * await call.finish({ status: "success", output });
 */
export interface Notary {
  /** The identifier under which it signs. */
  readonly service: string;
  /**
   * Checks all that could cost the action its receipt, and resolves once the call is on disk.
   * From then on a crash yields an `interrupted` receipt. Run the action only after this.
   *
   * @throws {CallRefused} If an authentic token is refused, its `denied` receipt is already on disk.
   */
  begin(request: CallRequest): Promise<Call>;
  /**
   * Checks a token for something that is not an action. It writes no receipt, even for a refusal.
   *
   * @throws {CallRefused}
   */
  check(token: string | undefined): Promise<Caller>;
  /**
   * Tells this service of a token that names it as an anchor, and resolves once that is on disk. Its
   * heartbeats then go on until it expires, across restarts. `begin` and `check` do the same unasked.
   *
   * @throws {CallRefused} With no receipt.
   */
  anchor(token: string | undefined): Promise<Anchoring>;
  /**
   * Gives a function receipts. What it returns is the output; what it throws is an `error`
   * receipt, or a `denied` one if it is a `Denied`, and is then thrown on.
   *
   * @example
   * const refund = notary.wrap("payments.refund", async ({ order }: { order: number }) => pay(order));
   * await refund({ order: 7 }, { token });
   */
  wrap<Input, Output>(actionType: string, handler: Handler<Input, Output>): Wrapped<Input, Output>;
  /** Signs new calls with this key or, without one, with what the key file now holds. */
  rotateKey(key?: SigningKey): Promise<void>;
  status(): NotaryStatus;
  /** Publishes now, and resolves when nothing is pending or the time (10 s by default) is up. */
  flush(timeoutMs?: number): Promise<NotaryStatus>;
  /**
   * Refuses new calls, waits for running ones and publishes what is pending, all within the
   * time (10 s by default). What remains stays on disk, for the next notary on this outbox.
   */
  close(timeoutMs?: number): Promise<void>;
}

/** An anchor's promise of a heartbeat every `interval` seconds, until an RFC 3339 time. */
export interface Anchoring {
  service: string;
  interval: number;
  until: string;
}

export interface CallRequest {
  /** The credential that authorised the call, with or without `Bearer `. */
  token: string | undefined;
  actionType: string;
  /** Bytes, or anything that JSON can carry. */
  input?: unknown;
  /** In place of `input`: its SHA-256. For a stream, any 32 bytes until `finish` gives the real hash. */
  inputHash?: Uint8Array;
  /** The caller's W3C trace context. It is kept if it is well-formed. */
  traceparent?: string;
  /** Invalid ones refuse the call. */
  fields?: AuthorFields;
}

/** What every Sello reader decodes. A number is a whole one, below 2^32 in size. */
export type AuthorValue = string | number | Uint8Array | readonly AuthorValue[] | AuthorFields;

/** What an author adds to a receipt, in up to 8 KiB. Names that begin with `sello.` are taken. */
export interface AuthorFields {
  readonly [name: string]: AuthorValue | undefined;
}

/** Whose token it is. */
export interface Caller {
  /** The token's verified claims. */
  readonly claims: Claims;
  /** False for a token with no owner key, which `allowTokensWithoutOwnerKey` lets through. */
  readonly notarized: boolean;
}

/** A recorded call. End it with `finish` or `fail`; only the first of those counts, and later ones get its answer. */
export interface Call extends Caller {
  /**
   * Resolves when the receipt is on disk, or with undefined if the call is not `notarized`.
   * Send the response only after this. No value given here can cost the action its receipt.
   *
   * @throws {CallRefused} `receipt-not-stored`: the action ran, but do not answer as if all were well.
   */
  finish(result: CallResult): Promise<ReceiptId | undefined>;
  /** `finish` for what a handler threw: `denied` for a `Denied`, else `error` with the output `{name, message}`. */
  fail(thrown: unknown, fields?: AuthorFields): Promise<ReceiptId | undefined>;
}

export interface CallResult {
  status: Status;
  /** Bytes, or anything that JSON can carry. A denial has none. */
  output?: unknown;
  /** In place of `output`: its SHA-256. */
  outputHash?: Uint8Array;
  /** For an input that was streamed, and so is known only now. */
  inputHash?: Uint8Array;
  /** Where the status alone would mislead. */
  outcome?: Outcome;
  /** Why the call was denied: a short code. */
  reason?: string;
  /** Added to those given to `begin`. Invalid ones are left out, and reported to `onError`. */
  fields?: AuthorFields;
}

/** What identifies a receipt. It is plain JSON, with bytes in lowercase hex, and may be shown to the agent. */
export interface ReceiptId {
  service: string;
  stream: string;
  seq: number;
  /** `envelopeHash` is SHA-256. `index` is there once the log has proven the receipt, as under `waitForProofMs`. */
  logs: { url: string; envelopeHash: string; index?: number }[];
}

export interface HandlerContext extends Caller {
  /** Whatever the handler puts here goes into the receipt. */
  readonly fields: Record<string, AuthorValue | undefined>;
}

export type Handler<Input, Output> = (input: Input, context: HandlerContext) => Output | Promise<Output>;

export type Wrapped<Input, Output> = (
  input: Input,
  call: Pick<CallRequest, "token" | "traceparent" | "fields">,
) => Promise<Output>;

/** This notary's share of the outbox. `sello outbox` shows all of it. */
export interface NotaryStatus {
  /** Calls begun and not yet finished. */
  running: number;
  /** Tokens for which this service makes heartbeats. */
  anchored: number;
  /** Envelopes that wait for their log's proof. */
  depth: number;
  /** How long the oldest of them has waited. */
  oldestAgeMs: number;
  /** Envelopes that a log refused for good. They are kept. */
  refused: number;
  logs: { url: string; depth: number; lastError?: SelloError }[];
}
