import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";

/** A socket or, where the server shows none, the request's signal. */
export type Connection = Socket | AbortSignal;

const watchers = new WeakMap<Connection, Set<() => void>>();

/** The requests that passed the guard, by their `headers` object, which is all that an A2A handler is shown. */
export const guardedRequests = new WeakMap<object, IncomingMessage>();

/**
 * Calls back if the connection is closed, or when it closes, unless the returned function was called first.
 * A pipelined response that waits its turn has no `close` event, so this watches the socket, with one listener for all.
 */
export function onClosed(connection: Connection, callback: () => void): () => void {
  const callbacks = watchers.get(connection) ?? new Set();
  if ("aborted" in connection ? connection.aborted : connection.destroyed) {
    callback();
    return () => {};
  }
  if (!watchers.has(connection)) {
    watchers.set(connection, callbacks);
    const closed = (): void => {
      for (const each of callbacks) each();
    };
    if ("aborted" in connection) connection.addEventListener("abort", closed);
    else connection.prependOnceListener("close", closed);
  }
  callbacks.add(callback);
  return () => void callbacks.delete(callback);
}
