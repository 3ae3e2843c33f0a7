import type { Notary } from "../notary.ts";
import { CallRefused } from "../refusal.ts";
import { kindOf, objectionTo } from "./action.ts";
import { type NotarizeOptions, refuse, requireAuthorized } from "./admission.ts";
import { asRefusal, cancelledId, createExchange, type Exchange, type Route } from "./exchange.ts";
import {
  errorResponse,
  type Id,
  isRequest,
  type Message,
  type RpcRequest,
  type RpcResponse,
  refusalError,
  TOKEN_KEY,
  withoutToken,
} from "./message.ts";
import { type Origin, type RecordedCall, recordCall } from "./recorded-call.ts";
import { hasEnded, outcomeReceipt } from "./tasks.ts";

/** One message from the client, and the transport's ways of dealing with it. At most one is called. */
export interface Arrival extends Origin, Route {
  /** Why it may not run, if the transport knows of a reason. */
  objection?: CallRefused;
  /** False where the token comes from `localToken`. */
  overHttp: boolean;
  /**
   * Gives it to the server. A request comes with its exchange, which the transport must end.
   * For a notification it may resolve with false: the server is not known to have taken it.
   */
  forward(message: Message, exchange?: Exchange): unknown;
  /** Tells the client of a refusal. A notification has no response. */
  refuse(refusal: CallRefused, response?: RpcResponse): void;
}

/** One client's messages to one server: the logic that `notarize` and both proxies share. */
export interface Connection {
  /** Resolves once the message is forwarded, refused or dropped. */
  receive(message: Message, arrival: Arrival): Promise<void>;
  /** The unanswered request with this id. */
  find(id: unknown): Exchange | undefined;
  /** Frees the id of a request that will not go through `answer`. */
  forget(exchange: Exchange): void;
  /** Keyed by id. */
  readonly open: ReadonlyMap<string, Exchange>;
}

export function createConnection(notary: Notary, options: NotarizeOptions = {}): Connection {
  // 1 and "1" are one key, because some servers answer the one with the other.
  const open = new Map<string, Exchange>();
  /** Settles when every message so far is recorded. Undefined when none is waiting. */
  let queue: Promise<unknown> | undefined;

  const find: Connection["find"] = (id) =>
    typeof id === "string" || typeof id === "number" ? open.get(`${id}`) : undefined;

  function forget(exchange: Exchange): void {
    if (find(exchange.id) === exchange) open.delete(`${exchange.id}`);
  }

  function track(id: Id, request: RpcRequest, arrival: Arrival): Exchange {
    const { method, params } = request;
    const exchange = createExchange(id, request, arrival, {
      release: () => forget(exchange),
      taskReceipt: ({ result }) =>
        method === "tasks/result" || (method === "tasks/get" && hasEnded(result))
          ? outcomeReceipt(notary, arrival.session, params?.taskId)
          : undefined,
    });
    open.set(`${id}`, exchange);
    return exchange;
  }

  /** Calls are recorded side by side, to share a commit, and go on in the order in which they came. */
  function inTurn<T>(work: Promise<T> | undefined): Promise<T | undefined> {
    const turn = Promise.allSettled([queue, work]).then(() => {
      if (queue === turn) queue = undefined;
    });
    queue = turn;
    return turn.then(() => work);
  }

  async function check(request: RpcRequest, arrival: Arrival): Promise<RecordedCall | undefined> {
    if (kindOf(request.method) === "action") return recordCall(notary, request, arrival);
    await notary.check(arrival.token);
    return undefined;
  }

  async function receive(message: Message, arrival: Arrival): Promise<void> {
    // An answer to the server's own request never waits: a call ahead of it may be waiting for it.
    if (!isRequest(message)) return void arrival.forward(message);
    const request = withoutToken(message);
    const cancelled = request.id === undefined ? find(cancelledId(request)) : undefined;
    if (cancelled) {
      cancelled.cancelled = true;
      if (!cancelled.forwarded) return;
      cancelled.route.onCancel?.();
      return void arrival.forward({ ...request, params: { ...request.params, requestId: cancelled.id } });
    }

    const { id } = request;
    const repeated = find(id) && idInUse();
    const exchange = id === undefined || repeated ? undefined : track(id, request, arrival);
    let call: RecordedCall | undefined;
    try {
      const work = kindOf(request.method) === "housekeeping" ? undefined : check(request, arrival);
      if (work || queue) call = await inTurn(work);
      const objection = repeated ?? (call && (arrival.objection ?? objectionTo(request)));
      if (objection) throw call ? await refuse(call, objection) : objection;
      if (call && options.authorize) await requireAuthorized(options.authorize, request, call);
    } catch (thrown) {
      if (exchange) forget(exchange);
      const refusal = arrival.overHttp ? asRefusal(thrown) : withLocalAdvice(asRefusal(thrown));
      const error = refusalError(refusal, refusal.receipt);
      return arrival.refuse(refusal, id === undefined ? undefined : errorResponse(id, error));
    }

    if (!exchange) {
      const taken = (await arrival.forward(request)) !== false;
      // A notification has no answer, so its receipt says only that the server was given it.
      await call
        ?.finish(taken ? { status: "success", output: null } : { status: "error", outcome: "interrupted" })
        .catch(() => undefined);
      return;
    }
    exchange.call = call;
    if (exchange.cancelled || arrival.hungUp()) return exchange.skip();
    exchange.forwarded = true;
    arrival.forward(request, exchange);
  }

  return { receive, find, forget, open };
}

function idInUse(): CallRefused {
  return new CallRefused(400, "request-id-in-use", "an unanswered request has this id; use a new one");
}

function withLocalAdvice(refusal: CallRefused): CallRefused {
  if (refusal.code !== "token-missing") return refusal;
  const advice = `put it in SELLO_TOKEN in the server's environment, or leave that unset and send _meta["${TOKEN_KEY}"]`;
  return new CallRefused(refusal.status, refusal.code, `${refusal.message}; ${advice}`);
}
