import { member } from "../../json.ts";
import { hashAction } from "../../receipt/action-hash.ts";
import type { CallRequest, CallResult, HandlerContext, Notary, ReceiptId } from "../notary.ts";
import type { Denied } from "../refusal.ts";
import { actionTypeOf, inputOf, outputOf, statusOf } from "./action.ts";
import type { Answer, RpcRequest } from "./message.ts";
import { type AskServer, taskHandleIn, watchTask } from "./tasks.ts";

export const TASK_FIELD = "mcp.task-id";
export const RESULT_TYPE_FIELD = "mcp.result-type";
const MAX_TASK_ID_LENGTH = 256;

/** What the transport knows about a message. */
export interface Origin {
  token: string | undefined;
  /** The HTTP header of that name. */
  traceparent?: string;
  /** The MCP session, within which task ids are unique. */
  session?: string;
}

export interface Ending {
  answer: Answer;
  undelivered: boolean;
  /** What the handler threw, if it refused to act. */
  denied?: Denied;
  ask: AskServer;
}

/** An action that is on disk. */
export interface RecordedCall {
  readonly context: HandlerContext;
  /** Who authorised it, and by what token: for this package's own tools, whose later steps have receipts too. */
  readonly authority: { notary: Notary; token: string | undefined };
  /** Finishes it with the server's answer. If that starts a task, the outcome gets a second receipt. */
  end(ending: Ending): Promise<ReceiptId | undefined>;
  finish(result: CallResult): Promise<ReceiptId | undefined>;
}

/** @throws {CallRefused} */
export async function recordCall(notary: Notary, request: RpcRequest, origin: Origin): Promise<RecordedCall> {
  const traced = member(request.params?._meta, "traceparent");
  const begun: CallRequest = {
    token: origin.token,
    actionType: actionTypeOf(request),
    ...hashedInput(request),
    traceparent: typeof traced === "string" ? traced : origin.traceparent,
  };
  const call = await notary.begin(begun);
  const fields: HandlerContext["fields"] = {};
  const finish: RecordedCall["finish"] = (result) => call.finish({ ...result, fields });

  async function end({ answer, undelivered, denied, ask }: Ending): Promise<ReceiptId | undefined> {
    const result: CallResult = { status: statusOf(answer), output: outputOf(answer) };
    if (denied && result.status === "error") return finish({ status: "denied", reason: denied.code });
    if (undelivered) result.outcome = "undelivered";
    // A round that only asks for input succeeds too, and must not read as the action done.
    if (member(answer.result, "resultType") === "input_required")
      fields[RESULT_TYPE_FIELD] = "input_required";
    const task = taskHandleIn(request, answer);
    if (!task || !call.notarized) return finish(result);

    const link = { [TASK_FIELD]: task.taskId.slice(0, MAX_TASK_ID_LENGTH) };
    Object.assign(fields, link);
    try {
      // Begun now, the outcome's receipt survives the token's expiry and this process's death.
      const actionType = actionTypeOf(request, "tasks/result");
      const outcome = await notary.begin({ ...begun, actionType, fields: link });
      watchTask(notary, origin.session, { task, call: outcome, ask });
    } catch {
      // The task runs and will have no second receipt, so the first must not read as its success.
      result.outcome = "interrupted";
    }
    return finish(result);
  }

  const context = { claims: call.claims, notarized: call.notarized, fields };
  return { context, authority: { notary, token: origin.token }, end, finish };
}

/** Hashed now, since a handler may change its arguments before a task's outcome is begun. */
function hashedInput(request: RpcRequest): Pick<CallRequest, "input" | "inputHash"> {
  const input = inputOf(request);
  try {
    return { inputHash: hashAction(input) };
  } catch {
    // The notary refuses it, with a receipt.
    return { input };
  }
}
