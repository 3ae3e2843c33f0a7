import { utf8 } from "../crypto/bytes.ts";
import { expected, SelloError } from "../error.ts";
import { MAX_ACTION_TYPE_BYTES } from "../limits.ts";
import { hashAction } from "../receipt/action-hash.ts";
import { type Action, checkActionType, type FieldValue, NO_OUTPUT, STATUSES } from "../receipt/body.ts";
import { FIELD, OUTCOMES } from "../receipt/own-fields.ts";
import { addFields, type CheckedFields, NO_FIELDS } from "./author-fields.ts";
import type { CallRequest, CallResult } from "./notary.ts";
import { CallRefused, Denied } from "./refusal.ts";

const MAX_REASON_BYTES = 128;
const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

/** What a receipt will say of a request. Every part of it is known to encode. */
export interface Draft {
  actionType: string;
  inputHash: Uint8Array;
  traceparent?: string;
  authored: CheckedFields;
}

/** A receipt's contents, but for its place in the stream. */
export interface Contents {
  action: Action;
  fields: Record<string, FieldValue>;
}

/** A request that must be refused still gets a draft, as near as can be, for its `denied` receipt. */
export function draftOf(request: CallRequest): { draft: Draft; refusal?: CallRefused } {
  let refusal: CallRefused | undefined;
  const refuse = (status: 400 | 500, { code, message }: SelloError): void => {
    refusal ??= new CallRefused(status, code, message);
  };
  let inputHash = NO_OUTPUT;
  try {
    inputHash = hashOf(request.input, request.inputHash);
    checkActionType(request.actionType);
  } catch (thrown) {
    refuse(400, expected(thrown));
  }
  const { traceparent } = request;
  const draft = {
    actionType: fit(request.actionType, MAX_ACTION_TYPE_BYTES),
    inputHash,
    traceparent: typeof traceparent === "string" && TRACEPARENT.test(traceparent) ? traceparent : undefined,
    authored: addFields(NO_FIELDS, request.fields, (problem) => refuse(500, problem)),
  };
  return { draft, refusal };
}

/** Never throws, because the action has run. What cannot be recorded is reported. */
export function contentsOf(
  draft: Draft,
  result: CallResult,
  report: (problem: SelloError) => void,
): Contents {
  const status = STATUSES.includes(result.status) ? result.status : "error";
  let outcome = result.outcome && Object.hasOwn(OUTCOMES, result.outcome) ? result.outcome : undefined;
  let outputHash = NO_OUTPUT;
  try {
    if (status !== "denied") outputHash = hashOf(result.output, result.outputHash);
  } catch {
    outcome ??= "unhashable";
  }
  const authored = addFields(draft.authored, result.fields, ({ code, message }) =>
    report(new SelloError(code, `${message}, and was left out of a receipt`)),
  );
  const fields: Contents["fields"] = { ...authored.fields };
  if (outcome) fields[FIELD.outcome] = outcome;
  if (typeof result.reason === "string") fields[FIELD.reason] = fit(result.reason, MAX_REASON_BYTES);
  if (draft.traceparent) fields[FIELD.traceparent] = draft.traceparent;
  const inputHash = isHash(result.inputHash) ? new Uint8Array(result.inputHash) : draft.inputHash;
  return {
    action: { actionType: draft.actionType, inputHash, outputHash, status, timestamp: Date.now() },
    fields,
  };
}

/** The result of a handler that threw. */
export function resultOfThrow(thrown: unknown): CallResult {
  if (thrown instanceof Denied) return { status: "denied", reason: thrown.code };
  if (!(thrown instanceof Error)) return { status: "error", output: thrown };
  // Read while hashing, where a getter that throws makes the output unhashable and loses nothing.
  return { status: "error", output: { toJSON: () => ({ name: thrown.name, message: thrown.message }) } };
}

function hashOf(value: unknown, hash: Uint8Array | undefined): Uint8Array {
  if (hash === undefined) return hashAction(value);
  if (isHash(hash)) return new Uint8Array(hash);
  throw new SelloError("value-unhashable", "a hash must be 32 bytes");
}

function isHash(hash: unknown): hash is Uint8Array {
  return hash instanceof Uint8Array && hash.length === 32;
}

/** Well-formed text within the limit, cut between characters. */
function fit(text: string, maxBytes: number): string {
  if (text.length <= maxBytes && /^[ -~]*$/.test(text)) return text;
  const bytes = utf8(text.slice(0, maxBytes)).subarray(0, maxBytes);
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes, { stream: true });
}
