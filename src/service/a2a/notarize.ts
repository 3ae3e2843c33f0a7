import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { SelloError } from "../../error.ts";
import type { Notary } from "../notary.ts";
import { requireNotary } from "../usage.ts";
import { type A2aCall, type A2aOptions, beginCall } from "./call.ts";
import { METHODS, type Method, snapshot } from "./methods.ts";
import { type Events, notarizeStream } from "./stream.ts";
import { followTasks } from "./tasks.ts";

type Unary<Params, Result> = (params: Params, context: ServerCallContext) => Promise<Result>;

const notarized = new WeakSet<A2ARequestHandler>();

/**
 * A request handler that gives every call to this one a receipt, on any binding. Only the public agent card has none.
 *
 * @example
 * const requestHandler = notarize(new DefaultRequestHandler(card, store, executor), notary);
 * app.use("/a2a", guardNode(notary), jsonRpcHandler({ requestHandler, userBuilder }));
 */
export function notarize(
  handler: A2ARequestHandler,
  notary: Notary,
  options: A2aOptions = {},
): A2ARequestHandler {
  requireNotary(notary);
  if (notarized.has(handler))
    throw new SelloError(
      "already-notarized",
      "this handler has its notary; call notarize once for each handler",
    );
  const tasks = followTasks(handler);

  const begin = <Params>(
    method: Method<Params, unknown>,
    params: Params,
    context: ServerCallContext,
  ): Promise<A2aCall> => beginCall(notary, options, method.name, method.params.toJSON(params), context);

  async function run<Result>(
    call: A2aCall,
    method: Method<unknown, Result>,
    act: () => Promise<Result>,
  ): Promise<Result> {
    try {
      return snapshot(method.result, await act());
    } catch (thrown) {
      return call.fail(thrown);
    }
  }

  function unary<Params, Result>(
    method: Method<Params, Result>,
    act: Unary<Params, Result>,
  ): Unary<Params, Result> {
    return async (params, context) => {
      const call = await begin(method, params, context);
      const result = await run(call, method, () => act.call(handler, params, context));
      await call.finish({ status: "success", output: method.result.toJSON(result) });
      return result;
    };
  }

  const wrapper: A2ARequestHandler = {
    getAgentCard: () => handler.getAgentCard(),

    async sendMessage(params, context) {
      const method = METHODS.sendMessage;
      const call = await begin(method, params, context);
      const stale = params.configuration?.returnImmediately
        ? await tasks.statusBefore(params, call)
        : undefined;
      const result = await run(call, method, () => handler.sendMessage(params, context));
      const task = "messageId" in result ? undefined : result;
      await tasks.conclude(call, { output: method.result.toJSON(result) }, task, stale);
      return result;
    },

    async *sendMessageStream(params, context) {
      const call = await begin(METHODS.sendMessageStream, params, context);
      const stale = await tasks.statusBefore(params, call);
      yield* notarizeStream(call, {
        open: () => handler.sendMessageStream(params, context),
        release: drain,
        finish: (result, task, final) => tasks.conclude(call, result, task, final ? undefined : stale),
      });
    },

    async *resubscribe(params, context) {
      const call = await begin(METHODS.resubscribe, params, context);
      yield* notarizeStream(call, {
        open: () => handler.resubscribe(params, context),
        release: (source) => source.return(),
        finish: (result) => call.finish({ status: "success", ...result }),
      });
    },

    getTask: unary(METHODS.getTask, handler.getTask),
    listTasks: unary(METHODS.listTasks, handler.listTasks),
    cancelTask: unary(METHODS.cancelTask, handler.cancelTask),
    getAuthenticatedExtendedAgentCard: unary(
      METHODS.getAuthenticatedExtendedAgentCard,
      handler.getAuthenticatedExtendedAgentCard,
    ),
    createTaskPushNotificationConfig: unary(
      METHODS.createTaskPushNotificationConfig,
      handler.createTaskPushNotificationConfig,
    ),
    getTaskPushNotificationConfig: unary(
      METHODS.getTaskPushNotificationConfig,
      handler.getTaskPushNotificationConfig,
    ),
    listTaskPushNotificationConfigs: unary(
      METHODS.listTaskPushNotificationConfigs,
      handler.listTaskPushNotificationConfigs,
    ),
    deleteTaskPushNotificationConfig: unary(
      METHODS.deleteTaskPushNotificationConfig,
      handler.deleteTaskPushNotificationConfig,
    ),
  };
  notarized.add(wrapper);
  return wrapper;
}

/** The SDK stores a task's progress only while its stream is read, and the executor runs on regardless. */
async function drain(source: Events): Promise<void> {
  while (!(await source.next()).done);
}
