import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../error.ts";
import { member } from "../../../json.ts";
import type { ReceiptId } from "../../notary.ts";
import { Denied } from "../../refusal.ts";
import { errorResponse, RECEIPT_KEY, RPC, type RpcResponse, withReceipt } from "../message.ts";
import { eventsOf, formatEvent, type ServerEvent } from "./framing.ts";
import type { Flight, Reader, Session } from "./sessions.ts";
import { headOf, isEventStream, textOf, type Upstream } from "./upstream.ts";
import { MAX_SERVER_MESSAGE_BYTES, readServerMessage, type ServerResponse, writeJson } from "./wire.ts";

/** How long a client has to resume a stream that the server closed before its answer. */
const RESUME_MS = 120_000;
const HANDOVER_MS = 100;
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];

interface Relay {
  upstream: Upstream;
  session: Session;
  request: Request;
  body?: string;
  /** The request whose answer this reply may hold. An answer to any other never ends a call. */
  flight?: Flight;
  onProblem(message: string): void;
}

export function jsonResponse(message: RpcResponse | undefined, init: ResponseInit = {}): Response {
  if (!message) return new Response(null, { status: 202 });
  const headers = new Headers(init.headers);
  headers.set("content-type", "application/json");
  return new Response(writeJson(message), { ...init, headers });
}

/** Ends a flight that will get no answer. */
export async function giveUp(session: Session, flight: Flight): Promise<RpcResponse | undefined> {
  const response = await flight.exchange.abandon();
  session.settle(flight);
  return response;
}

/** Sends one HTTP request on, and gives the reply. A hang-up stops it only once no receipt waits on it. */
export async function relay(parts: Relay): Promise<Response> {
  const { upstream, session, request, body, flight, onProblem } = parts;
  const abort = new AbortController();
  const reader: Reader = { clientGone: () => request.signal.aborted, stop: () => abort.abort() };
  const stopIfUnwanted = (): void => {
    const awaited = flight ? flight.exchange.call && !flight.exchange.ended : body !== undefined;
    if (reader.clientGone() && !awaited) reader.stop();
  };
  request.signal.addEventListener("abort", stopIfUnwanted);
  flight?.readers.add(reader);
  clearTimeout(flight?.parked);

  const isOurs = ({ response }: ServerResponse): boolean =>
    flight !== undefined && `${response.id}` === `${flight.exchange.id}`;

  async function answer(response: RpcResponse, wire?: RpcResponse): Promise<RpcResponse | undefined> {
    const sent = await flight?.exchange.answer(response, wire);
    session.settle(flight);
    return sent;
  }

  /** This reply has ended. If it was the last that could hold the answer, the outcome is unknown. */
  async function leave(resumable: boolean): Promise<RpcResponse | undefined> {
    flight?.readers.delete(reader);
    if (!flight || flight.exchange.ended || flight.readers.size > 0) return undefined;
    if (!resumable) return giveUp(session, flight);
    flight.parked = setTimeout(giveUp, RESUME_MS, session, flight).unref();
    return undefined;
  }

  /** The event's data as the client gets it. */
  async function passed({ id, data = "" }: ServerEvent): Promise<string | undefined> {
    const read = readServerMessage(data);
    if (read === "other" || data === "") return data;
    if (!read) return undefined;
    if (isOurs(read) && !flight?.exchange.ended) {
      const sending = answer(read.response, read.wire);
      if (id) session.remember(id, sending.then(sentAs));
      return sending.then((sent) => sent && writeJson(sent));
    }
    const before = id ? session.recall(id) : undefined;
    if (before) return before.then((sent) => sent && writeJson(withReceipt(read.wire, sent.receipt)));
    return isOurs(read) || session.connection.find(read.response.id) ? undefined : data;
  }

  async function pump(
    reply: IncomingMessage,
    writer: WritableStreamDefaultWriter<Uint8Array>,
  ): Promise<void> {
    const write = (event: ServerEvent): Promise<void> =>
      writer.write(Buffer.from(formatEvent(event))).catch(() => {});
    let whole = true;
    try {
      for await (const event of eventsOf(reply, MAX_SERVER_MESSAGE_BYTES)) {
        if (event.id) flight?.eventIds.add(event.id);
        const data = event.data === undefined ? undefined : await passed(event);
        if (!reader.clientGone()) await Promise.race([write({ ...event, data }), hungUp()]);
        stopIfUnwanted();
      }
    } catch {
      whole = false;
    }
    const notice = await leave(whole && Boolean(flight?.eventIds.size));
    if (notice) void write({ head: [], data: writeJson(notice) });
    await writer.close().catch(() => {});
  }

  /** For the write under way only, so that a long stream leaves nothing behind. */
  let wake: (() => void) | undefined;
  request.signal.addEventListener("abort", () => wake?.());
  const hungUp = (): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
    });

  async function whole(reply: IncomingMessage): Promise<Response> {
    const text = await textOf(reply);
    const status = reply.statusCode as number;
    if (status >= 300 && status < 400)
      throw new Error(`it redirects to ${reply.headers.location}; name that URL as the upstream`);
    const asItIs = (): Response => new Response(text || null, headOf(reply));
    if (!flight || body === undefined) return leave(true).then(asItIs);
    if (status === 401 || status === 403) flight.exchange.denied = new Denied(undefined, `http-${status}`);
    const read = readServerMessage(text);
    if (typeof read === "object" && isOurs(read))
      return jsonResponse(await answer(read.response, read.wire), headOf(reply));
    if (status < 400) throw new Error(`its ${status} reply holds no answer to the call`);
    const error = (typeof read === "object" && read.response.error) || { code: status, message: text };
    // After a 5xx the server may or may not have acted.
    await (status < 500 ? answer(errorResponse(null, error)) : leave(false));
    return asItIs();
  }

  try {
    const send = (): Promise<IncomingMessage> =>
      upstream.send({ method: request.method, headers: request.headers, body, signal: abort.signal });
    let reply = await send();
    if (reply.statusCode === 409 && flight && body === undefined) {
      // The server allows a stream one reader, and the proxy is still that for the client that left.
      reply.resume();
      for (const other of flight.readers) if (other !== reader && other.clientGone()) other.stop();
      reply = await sleep(HANDOVER_MS).then(send);
    }
    stopIfUnwanted();
    if (!isEventStream(reply)) return await whole(reply);
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
    void pump(reply, writable.getWriter());
    return new Response(readable, headOf(reply));
  } catch (thrown) {
    if (!abort.signal.aborted)
      onProblem(`the upstream failed: ${messageOf(thrown) || member(thrown, "code")}`);
    const error = { code: RPC.internalError, message: "the proxy got no answer from the server" };
    const failure = errorResponse(flight?.exchange.id ?? null, error);
    const neverSent = body !== undefined && NEVER_SENT.includes(member(thrown, "code") as string);
    const notice = await (neverSent ? answer(failure) : leave(false));
    return jsonResponse(notice ?? failure, { status: 502 });
  }
}

function sentAs(response: RpcResponse | undefined): { receipt?: ReceiptId } | undefined {
  if (!response || response.error?.code === RPC.refused) return undefined;
  return { receipt: member(member(response.result, "_meta"), RECEIPT_KEY) as ReceiptId | undefined };
}
