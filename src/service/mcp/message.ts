import { isObject, type JsonObject, member } from "../../json.ts";
import type { ReceiptId } from "../notary.ts";
import type { CallRefused, Denied } from "../refusal.ts";

/** The key in a request's `_meta` that may carry the token, where there is no HTTP and no `SELLO_TOKEN`. */
export const TOKEN_KEY = "sello/token";
/** The key in a result's `_meta` that identifies its receipt. */
export const RECEIPT_KEY = "sello/receipt";

export type Id = string | number;

/** A request or, without an id, a notification. */
export interface RpcRequest {
  jsonrpc?: "2.0";
  id?: Id;
  method: string;
  params?: JsonObject;
}

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

/** What a response says: a result, or an error. */
export interface Answer {
  result?: unknown;
  error?: RpcError;
}

export interface RpcResponse extends Answer {
  jsonrpc: "2.0";
  id?: Id | null;
}

export type Message = RpcRequest | RpcResponse;

export const RPC = {
  parseError: -32700,
  invalidRequest: -32600,
  invalidParams: -32602,
  internalError: -32603,
  /** Outside the range that JSON-RPC and MCP reserve. */
  refused: -31000,
  cancelled: -32800,
} as const;

export function isRequest(message: Message): message is RpcRequest {
  return "method" in message;
}

export function errorResponse(id: Id | null, error: RpcError): RpcResponse {
  return { jsonrpc: "2.0", id, error };
}

export function refusalError({ code, message }: CallRefused | Denied, receipt?: ReceiptId): RpcError {
  return { code: RPC.refused, message, data: { code, [RECEIPT_KEY]: receipt } };
}

/** An error is left as it is: it has no `_meta`, and all of it is hashed. */
export function withReceipt(response: RpcResponse, receipt: ReceiptId | undefined): RpcResponse {
  const { result } = response;
  if (!receipt || !isObject(result)) return response;
  const _meta = { ...(isObject(result._meta) && result._meta), [RECEIPT_KEY]: receipt };
  return { ...response, result: { ...result, _meta } };
}

/** The token of a message that did not come over HTTP. The operator's choice outranks the agent's. */
export function localToken(message: Message): string | undefined {
  const offered = isRequest(message) ? member(message.params?._meta, TOKEN_KEY) : undefined;
  return process.env.SELLO_TOKEN ?? (typeof offered === "string" ? offered : undefined);
}

/** Servers log `_meta` and hand it on, so they never see a token in it. */
export function withoutToken(request: RpcRequest): RpcRequest {
  const meta = request.params?._meta;
  if (!isObject(meta) || !(TOKEN_KEY in meta)) return request;
  const { [TOKEN_KEY]: _, ..._meta } = meta;
  return { ...request, params: { ...request.params, _meta } };
}
