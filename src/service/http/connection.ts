import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";

const watchers = new WeakMap<Socket, Set<() => void>>();

/** The requests that passed the guard, by their `headers` object, which is all that an A2A handler is shown. */
export const guardedRequests = new WeakMap<object, IncomingMessage>();

/**
 * Calls back when the connection closes, unless the returned function was called first. A pipelined
 * response that waits its turn has no `close` event, so this watches the socket, with one listener for all.
 */
export function onClosed(socket: Socket, callback: () => void): () => void {
  const callbacks = watchers.get(socket) ?? new Set();
  if (!watchers.has(socket)) {
    watchers.set(socket, callbacks);
    socket.prependOnceListener("close", () => {
      for (const each of callbacks) each();
    });
  }
  callbacks.add(callback);
  return () => void callbacks.delete(callback);
}
