import { STATUS_CODES } from "node:http";
import { CallRefused, Denied } from "../refusal.ts";

/** An HTTP response in a form that any server can send: `new Response(answer.body, answer)` is one way. */
export interface Answer {
  status: number;
  headers: Record<string, string>;
  body: string;
}

const RETRY_AFTER_SECONDS = "5";
const MAX_DESCRIPTION_LENGTH = 256;
/** RFC 6750 §3.1. A denial by policy has no entry, because another token would not help. */
const BEARER_ERRORS: Record<number, string> = {
  400: "invalid_request",
  401: "invalid_token",
  403: "insufficient_scope",
};

/** The HTTP answer to a call that the notary or the service's policy refused. */
export function refusalAnswer(refusal: CallRefused | Denied): Answer {
  const { status, code, message } = refusal;
  const headers: Record<string, string> = {
    "content-type": "application/problem+json",
    "cache-control": "no-store",
  };
  const error = refusal instanceof CallRefused && BEARER_ERRORS[status];
  if (code === "token-missing") headers["www-authenticate"] = "Bearer";
  else if (error)
    headers["www-authenticate"] = `Bearer error="${error}", error_description="${quotable(message)}"`;
  // After `receipt-not-stored` the action has run, so a client must not be invited to repeat it.
  if (status === 503 && code !== "receipt-not-stored") headers["retry-after"] = RETRY_AFTER_SECONDS;

  const receipt = refusal instanceof CallRefused ? refusal.receipt : undefined;
  const body = JSON.stringify({ title: STATUS_CODES[status], status, code, detail: message, receipt });
  return { status, headers, body };
}

/** The answer to a refusal. Anything else is a bug, and is thrown again. */
export function answerOrThrow(thrown: unknown): Answer {
  if (thrown instanceof CallRefused || thrown instanceof Denied) return refusalAnswer(thrown);
  throw thrown;
}

/** What was thrown may hold a secret, so the client is told none of it. */
export const HANDLER_FAILED: Answer = refusalAnswer(
  new CallRefused(500, "handler-failed", "the service failed"),
);

/** Only the characters that RFC 6750 allows between the quotes. */
function quotable(text: string): string {
  return text.slice(0, MAX_DESCRIPTION_LENGTH).replace(/[^\x20\x21\x23-\x5b\x5d-\x7e]/g, "?");
}
