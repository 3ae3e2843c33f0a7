import { toHex } from "../../crypto/bytes.ts";
import { isObject, type JsonObject, member } from "../../json.ts";
import { hashAction } from "../../receipt/action-hash.ts";
import { CallRefused } from "../refusal.ts";
import type { Answer, RpcRequest } from "./message.ts";

/** These set a connection up or describe the server. They need no token, and get no receipt. */
const HOUSEKEEPING = new Set([
  "initialize",
  "server/discover",
  "ping",
  "logging/setLevel",
  "subscriptions/listen",
  "tools/list",
  "prompts/list",
  "resources/list",
  "resources/templates/list",
  "notifications/initialized",
  "notifications/cancelled",
  "notifications/progress",
  "notifications/roots/list_changed",
  "notifications/tasks/status",
]);

/** These follow an action whose outcome has a receipt of its own. They need a token. */
const TASK_QUERIES = new Set(["tasks/get", "tasks/result", "tasks/list"]);

const REQUESTS_ONLY = /^(tools|resources|prompts|completion|tasks)\//;

/** A method that is not listed here is an action, so that nothing new or custom escapes. */
export function kindOf(method: string): "housekeeping" | "task-query" | "action" {
  if (HOUSEKEEPING.has(method)) return "housekeeping";
  return TASK_QUERIES.has(method) ? "task-query" : "action";
}

/**
 * `mcp.<method>`, and `.<name>` for a tool or a prompt.
 *
 * @param label What stands for the method, in the receipt of a task's outcome.
 */
export function actionTypeOf({ method, params }: RpcRequest, label: string = method): string {
  const name = method === "tools/call" || method === "prompts/get" ? params?.name : undefined;
  // Unescaped, a custom method called "tools/call.refund" would pass for that tool.
  const escaped = label.replaceAll("%", "%25").replaceAll(".", "%2E");
  return typeof name === "string" ? `mcp.${escaped}.${name}` : `mcp.${escaped}`;
}

/** Why an action may not run although the notary accepts it, if there is a reason. */
export function objectionTo({ id, method, params = {} }: RpcRequest): CallRefused | undefined {
  if (id === undefined && REQUESTS_ONLY.test(method))
    return new CallRefused(400, "request-id-missing", `${method} is a request; send it with an id`);
  // Some JSON decoders ignore letter case, and would run another tool than the receipt names.
  if ("name" in params && Object.keys(params).some((key) => key !== "name" && key.toLowerCase() === "name"))
    return new CallRefused(400, "name-ambiguous", 'params spells "name" in two ways; send one');
  return undefined;
}

export function inputOf({ method, params = {} }: Pick<RpcRequest, "method" | "params">): JsonObject {
  const { _meta, task: _task, ...rest } = params;
  return { method, params: rest };
}

/** Clients add to `_meta` and drop `resultType`, so only without them do both sides get one hash. */
export function outputOf({ result, error }: Answer): unknown {
  if (error) return error;
  if (!isObject(result)) return result;
  const { _meta, resultType: _resultType, ...rest } = result;
  return rest;
}

export function statusOf({ result, error }: Answer): "success" | "error" {
  return error || member(result, "isError") === true ? "error" : "success";
}

/**
 * The hashes that a call's receipt holds, in lowercase hex as `reconstruct` shows them.
 *
 * @example
 * const params = { name: "refund", arguments: { order: 7 } };
 * const result = await client.callTool(params);
 * const { inputHash, outputHash } = callHashes({ method: "tools/call", params }, { result });
 */
export function callHashes(
  request: Pick<RpcRequest, "method" | "params">,
  answer: Answer,
): { inputHash: string; outputHash: string } {
  return { inputHash: toHex(hashAction(inputOf(request))), outputHash: toHex(hashAction(outputOf(answer))) };
}
