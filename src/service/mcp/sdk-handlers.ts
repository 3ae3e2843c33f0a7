import { messageOf, SelloError } from "../../error.ts";
import { member } from "../../json.ts";
import type { HandlerContext } from "../notary.ts";
import { Denied } from "../refusal.ts";
import { kindOf } from "./action.ts";
import type { Exchange } from "./exchange.ts";
import { type Answer, RPC, type RpcError, type RpcRequest } from "./message.ts";
import type { RecordedCall } from "./recorded-call.ts";
import type { AskServer } from "./tasks.ts";

// All that `notarize` needs of the SDK's private side. Messages alone do not show what a cancelled
// handler went on to do, or what a handler threw.

/** A handler's last argument: `extra` on 1.x, `ctx` on 2.x. */
interface SdkContext {
  signal?: AbortSignal;
  sessionId?: string;
  mcpReq?: { signal: AbortSignal };
}

type SdkHandler = (request: RpcRequest, context: SdkContext) => unknown;

/** The low-level `Server` of either SDK. */
export interface SdkServer {
  _requestHandlers: Map<string, SdkHandler>;
  fallbackRequestHandler?: SdkHandler;
  /** 2.x: a method's handler inside its middleware. */
  _resolveRequestHandler?(method: string): SdkHandler | undefined;
  /** 1.x. */
  _taskStore?: Record<"getTask" | "getTaskResult", (taskId: string, session?: string) => Promise<unknown>>;
}

/** An `McpServer` of either SDK. */
export interface SdkToolServer {
  executeToolHandler(tool: unknown, input: unknown, context: SdkContext): Promise<unknown>;
}

export interface HandlerWatch {
  /** Runs `deliver`, in which the SDK picks the handler of this exchange. */
  dispatch(exchange: Exchange, deliver: () => void): void;
  /** Undefined until the exchange's handler has begun. */
  contextOf(exchange: Exchange): SdkContext | undefined;
}

// The SDK copies contexts on their way to a tool, but a request keeps its signal.
const bySignal = new WeakMap<AbortSignal, Exchange>();

function exchangeOf(context: SdkContext): Exchange | undefined {
  const signal = context.mcpReq?.signal ?? context.signal;
  return signal && bySignal.get(signal);
}

/** The call that a handler serves. Undefined on a server without `notarize`. */
export function recordedCallOf(context: object): RecordedCall | undefined {
  return exchangeOf(context)?.call;
}

/**
 * The caller's verified claims, and the fields of the receipt, from inside a tool, resource or prompt.
 *
 * @param context The handler's last argument.
 * @example
 * server.registerTool("refund", config, async ({ order }, context) => {
 *   currentCall(context).fields.order = order;
 * });
 */
export function currentCall(context: object): HandlerContext {
  const call = recordedCallOf(context);
  if (call) return call.context;
  throw new SelloError("usage", "currentCall needs the last argument of an action's handler, after notarize");
}

export function watchHandlers(server: SdkServer): HandlerWatch {
  const contexts = new WeakMap<Exchange, SdkContext>();
  let dispatching: Exchange | undefined;

  function watched(handler: SdkHandler | undefined): SdkHandler | undefined {
    const exchange = dispatching;
    dispatching = undefined;
    if (!handler || !exchange) return handler;
    return async (request, context) => {
      if (exchange.ended) throw new SelloError("cancelled", "the call was cancelled before it ran");
      contexts.set(exchange, context);
      bySignal.set((context.mcpReq?.signal ?? context.signal) as AbortSignal, exchange);
      let answer: Answer;
      try {
        answer = { result: await handler(request, context) };
        return answer.result;
      } catch (thrown) {
        if (thrown instanceof Denied) exchange.denied = thrown;
        answer = { error: errorOf(thrown) };
        throw thrown;
      } finally {
        // The SDK sends an answer within this turn of the event loop, or never.
        setImmediate(() => {
          if (exchange.ended) return;
          exchange.cancelled = true;
          void exchange.answer({ jsonrpc: "2.0", ...answer });
        });
      }
    };
  }

  const resolve = server._resolveRequestHandler?.bind(server);
  if (resolve) {
    // 2.x connects asynchronously, so `notarize` can come too late without being able to tell.
    server._resolveRequestHandler = (method) =>
      dispatching || kindOf(method) !== "action" ? watched(resolve(method)) : unrecorded;
  } else {
    const get = server._requestHandlers.get.bind(server._requestHandlers);
    server._requestHandlers.get = (method) =>
      dispatching?.request.method === method
        ? watched(get(method) ?? server.fallbackRequestHandler)
        : get(method);
  }

  return {
    dispatch(exchange, deliver) {
      dispatching = exchange;
      try {
        deliver();
      } finally {
        dispatching = undefined;
      }
    },
    contextOf: (exchange) => contexts.get(exchange),
  };
}

/** `McpServer` turns what a tool throws into a result, in which a denial looks like any error. */
export function watchTools(server: SdkToolServer): void {
  const execute = server.executeToolHandler.bind(server);
  server.executeToolHandler = async (tool, input, context) => {
    try {
      return await execute(tool, input, context);
    } catch (thrown) {
      const exchange = exchangeOf(context);
      if (exchange && thrown instanceof Denied) exchange.denied = thrown;
      throw thrown;
    }
  };
}

/** Asks in the name of the call that started the task. It works after the transport has closed. */
export async function askHandlers(
  server: SdkServer,
  context: SdkContext,
  ...[method, taskId]: Parameters<AskServer>
): Promise<Answer> {
  try {
    const store = server._taskStore;
    if (store) {
      // The SDK's own `tasks/result` would take the client's queued messages.
      const result = await store[method === "tasks/get" ? "getTask" : "getTaskResult"](
        taskId,
        context.sessionId,
      );
      return result ? { result } : { error: { code: RPC.invalidParams, message: "no such task" } };
    }
    const { signal } = new AbortController();
    const fresh = context.mcpReq ? { mcpReq: { ...context.mcpReq, signal } } : { signal };
    const handler = server._requestHandlers.get(method) ?? server.fallbackRequestHandler;
    if (!handler) return { error: { code: RPC.invalidParams, message: `the server has no ${method}` } };
    return { result: await handler({ method, params: { taskId } }, { ...context, ...fresh }) };
  } catch (thrown) {
    return { error: errorOf(thrown) };
  }
}

function unrecorded(): never {
  throw new SelloError(
    "already-connected",
    "this server was connected before notarize, so it runs no action",
  );
}

/** As both SDKs put it on the wire. */
function errorOf(thrown: unknown): RpcError {
  const code = member(thrown, "code");
  return {
    code: Number.isSafeInteger(code) ? (code as number) : RPC.internalError,
    message: messageOf(thrown),
    data: member(thrown, "data"),
  };
}
