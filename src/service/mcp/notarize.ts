import { SelloError } from "../../error.ts";
import type { Notary } from "../notary.ts";
import { requireNotary } from "../usage.ts";
import { kindOf } from "./action.ts";
import type { NotarizeOptions } from "./admission.ts";
import { createConnection } from "./connection.ts";
import type { Exchange } from "./exchange.ts";
import { errorResponse, isRequest, RPC, type RpcResponse } from "./message.ts";
import {
  askHandlers,
  type HandlerWatch,
  type SdkServer,
  type SdkToolServer,
  watchHandlers,
  watchTools,
} from "./sdk-handlers.ts";
import { carrySignals, type SdkTransport, sourceOf } from "./sdk-transport.ts";

/** An `McpServer` or a low-level `Server`, of SDK 1.x or 2.x. */
interface Connectable {
  connect(transport: never): Promise<void>;
}

interface LowLevelServer extends SdkServer {
  connect(transport: SdkTransport): Promise<void>;
  transport?: SdkTransport;
  [NOTARIZED]?: true;
}

/** Long, since the real result is lost. Without it, a hung handler's receipt would wait for a restart. */
const ABANDON_AFTER_MS = 10 * 60_000;

// Registered, so that a second copy of this package sees it too.
const NOTARIZED = Symbol.for("sello.notarized");

/**
 * Gives every action of an MCP server a receipt, whenever its handler was registered.
 * Call it once for each server, before `connect`; on SDK 2.x, inside the server's factory.
 *
 * @example
 * const server = notarize(new McpServer({ name: "payments", version: "1.0.0" }), notary);
 */
export function notarize<Server extends Connectable>(
  server: Server,
  notary: Notary,
  options: NotarizeOptions = {},
): Server {
  const outer = server as Partial<SdkToolServer> & { server?: unknown };
  const inner = (outer.server ?? server) as LowLevelServer;
  requireNotary(notary);
  if (!(inner._requestHandlers instanceof Map) || (outer.server && !outer.executeToolHandler))
    throw new SelloError(
      "sdk-unsupported",
      "notarize cannot see this server's handlers; pass an McpServer or Server of a supported MCP SDK, or use `sello proxy`",
    );
  if (inner[NOTARIZED])
    throw new SelloError(
      "already-notarized",
      "this server has its notary; call notarize once for each server",
    );
  if (inner.transport)
    throw new SelloError("already-connected", "this server is connected; call notarize before connect");
  inner[NOTARIZED] = true;

  if (outer.server) watchTools(outer as SdkToolServer);
  const handlers = watchHandlers(inner);
  const connect = inner.connect.bind(inner);
  inner.connect = async (transport) => {
    const { start } = transport;
    // By `start` the SDK has set its callbacks, and no message has come yet.
    transport.start = () => {
      intercept(transport, { server: inner, handlers, notary, options });
      return start.call(transport);
    };
    try {
      await connect(transport);
    } finally {
      transport.start = start;
    }
  };
  return server;
}

interface Parts {
  server: SdkServer;
  handlers: HandlerWatch;
  notary: Notary;
  options: NotarizeOptions;
}

function intercept(transport: SdkTransport, { server, handlers, notary, options }: Parts): void {
  const connection = createConnection(notary, options);
  const { onmessage, onclose } = transport;
  const send = transport.send.bind(transport);
  const report = (error: unknown): void => transport.onerror?.(error as Error);
  let closed = false;

  /** A handler that has begun ends its exchange itself, with what really happened, unless it hangs. */
  function onClientGone(exchange: Exchange | undefined): void {
    if (!exchange?.forwarded) return;
    if (handlers.contextOf(exchange)) exchange.abandonAfter(ABANDON_AFTER_MS);
    else void exchange.skip();
  }

  carrySignals(transport);

  transport.onmessage = (message, given) => {
    const { overHttp, signal, extra, ...origin } = sourceOf(transport, message, given);
    // The transport has just pointed this id at the new HTTP request, so the earlier one cannot be answered.
    const earlier = overHttp && isRequest(message) ? connection.find(message.id) : undefined;
    if (earlier && earlier.id === message.id) earlier.cancelled = true;

    let exchange: Exchange | undefined;
    connection
      .receive(message, {
        ...origin,
        overHttp,
        hungUp: () => closed || signal?.aborted === true,
        ask: (...question) =>
          askHandlers(server, (exchange && handlers.contextOf(exchange)) ?? {}, ...question),
        onCancel: () => onClientGone(exchange),
        forward(admitted, opened) {
          exchange = opened;
          const deliver = (): void => onmessage?.call(transport, admitted, extra);
          if (opened) handlers.dispatch(opened, deliver);
          else deliver();
        },
        refuse(refusal, response) {
          if (refusal.status === 500) report(refusal);
          if (response) send(response).catch(report);
        },
      })
      .catch(report);
  };

  transport.send = async (message, sendOptions) => {
    if (isRequest(message)) return send(message, sendOptions);
    const exchange = connection.find(message.id);
    // A response that matches nothing is that of a call which already has its receipt as undelivered.
    if (!exchange?.forwarded) return;
    if (kindOf(exchange.request.method) === "housekeeping") {
      // 2.x gives an error its HTTP status only if it is sent at once.
      connection.forget(exchange);
      return send(message, sendOptions);
    }
    const response = await exchange.answer(snapshot(message));
    if (response) await send(response, sendOptions);
  };

  transport.onclose = () => {
    closed = true;
    for (const exchange of connection.open.values()) onClientGone(exchange);
    onclose?.call(transport);
  };
}

/** A result may share objects with the server, which other calls change while its receipt is being stored. */
function snapshot(response: RpcResponse): RpcResponse {
  try {
    return JSON.parse(JSON.stringify(response));
  } catch {
    return errorResponse(response.id ?? null, {
      code: RPC.internalError,
      message: "the action ran, but its result is not JSON",
    });
  }
}
