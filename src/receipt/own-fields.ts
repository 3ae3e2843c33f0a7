/**
 * The fields that this package's services add under their own identifier. Their values
 * are text, bytes and small integers only, which is all that some other readers decode.
 */
export const FIELD = {
  /** 8 random bytes that name one run of calls by one token in one process. */
  stream: "sello.stream",
  /** The call's place in its stream, from 1. */
  seq: "sello.seq",
  /** One of `OUTCOMES`, where the status alone would mislead. */
  outcome: "sello.outcome",
  /** Why a call was denied: a code such as `token-expired`. */
  reason: "sello.reason",
  /** The X25519 keys, in base64url, that the token names as further recipients. */
  recipients: "sello.recipients",
  /** In a heartbeat only: its schedule, and when the one before it fell due. */
  heartbeat: "sello.heartbeat",
  /** The caller's W3C trace context. */
  traceparent: "sello.traceparent",
} as const;

/** Each value of `sello.outcome`, with the words that an owner is shown. */
export const OUTCOMES = {
  /** The service died after recording the call. The action may or may not have happened. */
  interrupted: "outcome unknown",
  /** The action ran, but the caller had cancelled or hung up. */
  undelivered: "result not delivered",
  /** The action ran, but its result has no JSON form, so the output hash is zero. */
  unhashable: "result could not be hashed",
} as const;

export type Outcome = keyof typeof OUTCOMES;
