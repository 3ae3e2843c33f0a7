import { randomUUID } from "node:crypto";
import { isObject, member } from "../../../json.ts";
import { CallRefused } from "../../refusal.ts";
import { errorResponse, type Message, RPC, type RpcRequest, type RpcResponse } from "../message.ts";

export const MAX_CLIENT_MESSAGE_BYTES = 4 * 1024 * 1024;
export const MAX_SERVER_MESSAGE_BYTES = 64 * 1024 * 1024;
/**
 * How long a server has to answer a cancelled call. A client cancels what is slow, so the answer is seldom
 * prompt. Many servers never give one, and until this is over the owner sees a gap.
 */
export const CANCEL_GRACE_MS = 60_000;
/** How long the id of an abandoned request stays taken. */
export const RESERVED_MS = 3_600_000;
export const ASK_TIMEOUT_MS = 30_000;

/** Stands before the digits of a number that a double would change. No peer can guess it. */
const DIGITS = randomUUID();
const MAY_BE_INEXACT = /\d{16}|[:,[]\s*-?[\d.]+e\+?\d{3}/i;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARKED = new RegExp(`"${DIGITS}([^"]+)"`, "g");

function isInexact(literal: string): boolean {
  if (/^-?\d{16,}$/.test(literal)) return `${Number(literal)}` !== literal;
  return !literal.startsWith('"') && !Number.isFinite(Number(literal));
}

/** `exact` is `value` itself unless that would round an integer. `writeJson` gives it its digits back. */
function readJson(text: string): { value: unknown; exact: unknown } {
  const value: unknown = JSON.parse(text);
  const marked = MAY_BE_INEXACT.test(text)
    ? text.replace(STRING_OR_NUMBER, (literal) => (isInexact(literal) ? `"${DIGITS}${literal}"` : literal))
    : text;
  return { value, exact: marked === text ? value : JSON.parse(marked) };
}

export function writeJson(message: Message): string {
  return JSON.stringify(message).replace(MARKED, "$1");
}

type FromClient = { message: Message; objection?: CallRefused } | { invalid: RpcResponse };

function invalid(message: string, code: number = RPC.invalidRequest): { invalid: RpcResponse } {
  return { invalid: errorResponse(null, { code, message }) };
}

export const TOO_LARGE = invalid(`a message may be ${MAX_CLIENT_MESSAGE_BYTES} bytes at most`);

/**
 * The server is sent this message written afresh, never the client's bytes. So a repeated key, a
 * stray member or a second message on the line cannot read one way here and another way there.
 */
export function readClientMessage(text: string): FromClient {
  let read: ReturnType<typeof readJson>;
  try {
    read = readJson(text);
    // What cannot be written again must not get as far as a receipt that says it was sent.
    JSON.stringify(read.value);
  } catch {
    return invalid("the message is not one JSON value, or nests too deep", RPC.parseError);
  }
  if (Array.isArray(read.exact)) return invalid("batches are not accepted; send each message by itself");
  if (!isObject(read.exact) || read.exact.jsonrpc !== "2.0")
    return invalid("the message is not JSON-RPC 2.0");
  const { method, params, result, error } = read.exact;
  const id = member(read.value, "id") as RpcRequest["id"];
  if (method === undefined) {
    if ((result === undefined) === (error === undefined))
      return invalid("the message has no method, result or error");
    return { message: { jsonrpc: "2.0", id, result, error } as RpcResponse };
  }
  if (typeof member(read.value, "method") !== "string") return invalid("method must be a string");
  if (id !== undefined && typeof id !== "string" && !Number.isSafeInteger(id))
    return invalid("id must be a string or an integer below 2^53");
  if (params !== undefined && !isObject(params)) return invalid("params must be an object");
  const message: RpcRequest = { jsonrpc: "2.0", id, method: method as string, params };
  if (read.exact === read.value) return { message };
  const objection = new CallRefused(
    400,
    "number-inexact",
    "params holds a number that a double cannot, so no hash could name it; send it as a string",
  );
  return { message: { ...message, params: member(read.value, "params") as RpcRequest["params"] }, objection };
}

export interface ServerResponse {
  response: RpcResponse;
  /** The same, for `writeJson`. */
  wire: RpcResponse;
}

/** "other" is a request or a notification, which goes to the client as it is. Undefined is not JSON-RPC. */
export function readServerMessage(text: string): ServerResponse | "other" | undefined {
  try {
    const { value, exact } = readJson(text);
    if (!isObject(value)) return undefined;
    if ("result" in value || "error" in value)
      return { response: value, wire: exact } as unknown as ServerResponse;
    return "method" in value ? "other" : undefined;
  } catch {
    return undefined;
  }
}

/** The proxy's own question about a task, in the protocol revision of the call that started it. */
export function taskQuestion(start: RpcRequest, method: string, taskId: string): RpcRequest {
  const meta = isObject(start.params?._meta) ? Object.entries(start.params._meta) : [];
  const envelope = meta.filter(([key]) => /^io\.modelcontextprotocol\/(protocolVersion|client)/.test(key));
  const params = { taskId, ...(envelope.length > 0 && { _meta: Object.fromEntries(envelope) }) };
  return { jsonrpc: "2.0", id: `sello-${randomUUID()}`, method, params };
}
