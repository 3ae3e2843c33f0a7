import { member } from "../../json.ts";
import type { ReceiptId } from "../notary.ts";
import { CallRefused, type Denied } from "../refusal.ts";
import {
  errorResponse,
  type Id,
  RPC,
  type RpcRequest,
  type RpcResponse,
  refusalError,
  withReceipt,
} from "./message.ts";
import type { RecordedCall } from "./recorded-call.ts";
import type { AskServer } from "./tasks.ts";

const NOT_RUN = { code: RPC.cancelled, message: "cancelled before it ran" };

/** What a transport can do for one request. */
export interface Route {
  /** Whether the client's way of hearing the answer is gone. */
  hungUp(): boolean;
  ask: AskServer;
  /** Called when the client cancels the request after the server was given it. */
  onCancel?(): void;
}

/** A request from its arrival to its answer. Of `answer`, `skip` and `abandon`, only the first counts. */
export interface Exchange {
  readonly id: Id;
  readonly request: RpcRequest;
  route: Route;
  /** Set for an action, once it is on disk. */
  call?: RecordedCall;
  /** Whether the server was given it. */
  forwarded: boolean;
  /** Whether the client gave it up. Its answer is then withheld. */
  cancelled: boolean;
  ended: boolean;
  denied?: Denied;
  /**
   * Resolves, once the receipt is on disk, with what the client may be sent.
   *
   * @param wire The same response, in the form in which it goes out.
   */
  answer(response: RpcResponse, wire?: RpcResponse): Promise<RpcResponse | undefined>;
  /** The client left before the handler began, and the handler will not run. */
  skip(): Promise<void>;
  /** The server has it and will never answer. Resolves with what the client may be told. */
  abandon(): Promise<RpcResponse | undefined>;
  /** Nobody waits for the answer now. It is abandoned unless it ends in this time. */
  abandonAfter(ms: number): void;
}

interface Owner {
  /** Frees the request's id. */
  release(): void;
  /** The receipt of the task that a response shows to have ended. */
  taskReceipt(response: RpcResponse): Promise<ReceiptId | undefined> | undefined;
}

export function createExchange(id: Id, request: RpcRequest, route: Route, owner: Owner): Exchange {
  let deadline: NodeJS.Timeout | undefined;

  /** Without its receipt, no answer leaves. */
  async function end(
    wire: RpcResponse,
    store: () => Promise<ReceiptId | undefined> | undefined,
  ): Promise<RpcResponse | undefined> {
    if (exchange.ended) return undefined;
    exchange.ended = true;
    clearTimeout(deadline);
    const { cancelled } = exchange;
    const response = await Promise.resolve(store()).then(
      (receipt) => withReceipt(wire, receipt),
      (thrown) => errorResponse(id, refusalError(asRefusal(thrown))),
    );
    return cancelled ? undefined : response;
  }

  const exchange: Exchange = {
    id,
    request,
    route,
    forwarded: false,
    cancelled: false,
    ended: false,
    answer(response, wire = response) {
      const { call, denied, route } = exchange;
      const undelivered = exchange.cancelled || route.hungUp();
      return end(wire, () =>
        call
          ? call.end({ answer: response, undelivered, denied, ask: route.ask })
          : owner.taskReceipt(response),
      ).finally(owner.release);
    },
    async skip() {
      exchange.cancelled = true;
      await exchange.answer(errorResponse(id, NOT_RUN));
    },
    // The id stays taken: a late answer must not pass for that of a newer request.
    abandon: () =>
      end(
        errorResponse(id, {
          code: RPC.internalError,
          message: "the server gave no answer, so the outcome is unknown",
        }),
        () => exchange.call?.finish({ status: "error", outcome: "interrupted" }),
      ),
    abandonAfter(ms) {
      if (!exchange.ended) deadline ??= setTimeout(exchange.abandon, ms).unref();
    },
  };
  return exchange;
}

/** Anything but a refusal may name a path or a secret, so the agent is told nothing of it. */
export function asRefusal(thrown: unknown): CallRefused {
  if (thrown instanceof CallRefused) return thrown;
  return new CallRefused(500, "internal-error", "the service could not handle the call", { cause: thrown });
}

export function cancelledId({ method, params }: RpcRequest): unknown {
  return method === "notifications/cancelled" ? member(params, "requestId") : undefined;
}
