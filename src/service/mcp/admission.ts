import type { JsonObject } from "../../json.ts";
import type { HandlerContext } from "../notary.ts";
import { CallRefused, Denied, denyUnlessTrue, type Verdict } from "../refusal.ts";
import { actionTypeOf } from "./action.ts";
import { asRefusal } from "./exchange.ts";
import type { RpcRequest } from "./message.ts";
import type { RecordedCall } from "./recorded-call.ts";

/** An action that is recorded and about to run. */
export interface McpAction extends HandlerContext {
  readonly actionType: string;
  readonly method: string;
  /** As the client sent them, before any schema. */
  readonly params: Readonly<JsonObject>;
}

export interface NotarizeOptions {
  /**
   * Runs before each action. Only `true` allows it. Throw `Denied` to give a reason; anything else that is
   * thrown stops it too, with an `error` receipt. What is put in `fields` goes into the receipt.
   */
  authorize?(action: McpAction): Verdict;
}

/** Ends a recorded call that may not run, and resolves with what to tell the client. */
export async function refuse(call: RecordedCall, thrown: unknown): Promise<CallRefused> {
  const refusal =
    thrown instanceof Denied ? new CallRefused(403, thrown.code, thrown.message) : asRefusal(thrown);
  const { code, message } = refusal;
  const denied = thrown instanceof Denied || thrown instanceof CallRefused;
  refusal.receipt = await call.finish(
    denied ? { status: "denied", reason: code } : { status: "error", output: { code, message } },
  );
  return refusal;
}

/** @throws {CallRefused} With the call's receipt on disk. */
export async function requireAuthorized(
  authorize: (action: McpAction) => Verdict,
  request: RpcRequest,
  call: RecordedCall,
): Promise<void> {
  const { method, params = {} } = request;
  try {
    await denyUnlessTrue(authorize({ ...call.context, actionType: actionTypeOf(request), method, params }));
  } catch (thrown) {
    throw await refuse(call, thrown);
  }
}
