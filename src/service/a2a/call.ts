import type { IncomingHttpHeaders } from "node:http";
import { type ServerCallContext, STATE_HEADERS_KEY } from "@a2a-js/sdk/server";
import { guardedRequests, onClosed } from "../http/connection.ts";
import { attachContext } from "../http/context.ts";
import type { Call, CallResult, HandlerContext, Notary } from "../notary.ts";
import { denyUnlessTrue, type Verdict } from "../refusal.ts";
import { asA2aError, failure } from "./errors.ts";

/** A call that is recorded and about to run. */
export interface A2aAction extends HandlerContext {
  readonly actionType: string;
  readonly method: string;
  /** In A2A's JSON. */
  readonly params: unknown;
  readonly context: ServerCallContext;
}

export interface A2aOptions {
  /** Runs once the call is on record, before the handler. Only `true` allows it. Throw `Denied` to give a reason. */
  authorize?(action: A2aAction): Verdict;
}

/** A recorded A2A call. */
export interface A2aCall {
  readonly context: ServerCallContext;
  readonly token: string | undefined;
  /** The author's own, so far. */
  readonly fields: HandlerContext["fields"];
  /** Calls back if the client has hung up, or when it does, unless the returned function was called first. */
  onHangUp(callback: () => void): () => void;
  /** Rejects with an A2A error if the receipt cannot be stored. */
  finish(result: CallResult): Promise<void>;
  /** Finishes with what the handler threw, and throws it on. */
  fail(thrown: unknown): Promise<never>;
  /** Puts the outcome of a task on record, to be finished later. Undefined if the notary will not take it now. */
  beginOutcome(taskId: string): Promise<Call | undefined>;
}

const refused = (thrown: unknown): never => {
  throw asA2aError(thrown);
};

/** Records the call and asks the author. The handler may run once this resolves. */
export async function beginCall(
  notary: Notary,
  { authorize }: A2aOptions,
  method: string,
  params: unknown,
  context: ServerCallContext,
): Promise<A2aCall> {
  const headers = (context.state.get(STATE_HEADERS_KEY) ?? {}) as IncomingHttpHeaders;
  const socket = guardedRequests.get(headers)?.socket;
  const caller = { token: headers.authorization, traceparent: headers.traceparent as string | undefined };
  const actionType = `a2a.${method}`;
  const recorded = await notary.begin({ ...caller, actionType, input: { method, params } }).catch(refused);
  const handlerContext = attachContext(context, recorded);

  const call: A2aCall = {
    context,
    token: caller.token,
    fields: handlerContext.fields,
    onHangUp: (callback) => (socket ? onClosed(socket, callback) : () => {}),
    async finish(result) {
      const outcome = result.outcome ?? (socket?.destroyed ? "undelivered" : undefined);
      await recorded
        .finish({ ...result, outcome, fields: { ...call.fields, ...result.fields } })
        .catch(refused);
    },
    fail: (thrown) => call.finish(failure(thrown)).then(() => refused(thrown)),
    beginOutcome: (id) =>
      // Checked first, since a token that has expired meanwhile would get a denial for a call that nobody made.
      notary
        .check(caller.token)
        .then(() =>
          notary.begin({
            ...caller,
            actionType: "a2a.TaskOutcome",
            input: { method: "TaskOutcome", params: { id } },
          }),
        )
        .catch(() => undefined),
  };

  try {
    if (authorize)
      await denyUnlessTrue(authorize({ ...handlerContext, actionType, method, params, context }));
  } catch (thrown) {
    await call.fail(thrown);
  }
  return call;
}
