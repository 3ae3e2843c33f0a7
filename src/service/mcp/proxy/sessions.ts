import { LRUCache } from "lru-cache";
import type { Notary, ReceiptId } from "../../notary.ts";
import { type Connection, createConnection } from "../connection.ts";
import type { Exchange } from "../exchange.ts";
import { RESERVED_MS } from "./wire.ts";

const REMEMBERED_ANSWERS = 10_000;

/** One HTTP reply from the server, which is read for as long as a client or a receipt needs it. */
export interface Reader {
  clientGone(): boolean;
  stop(): void;
}

/** A request that the server was sent. Its answer comes on its POST, or on a GET that resumes that. */
export interface Flight {
  readonly exchange: Exchange;
  readonly readers: Set<Reader>;
  /** A client resumes from one of these. */
  readonly eventIds: Set<string>;
  /** Runs while nothing is read, and the client is expected back. */
  parked?: NodeJS.Timeout;
}

/** How an event's answer went out, so that a replay goes out the same. Undefined if it was withheld. */
export type Sent = Promise<{ receipt?: ReceiptId } | undefined>;

export interface Session {
  readonly connection: Connection;
  readonly flights: Set<Flight>;
  remember(eventId: string, sent: Sent): void;
  recall(eventId: string): Sent | undefined;
  /** Called once a flight has its receipt, or a message needed none. */
  settle(flight?: Flight): void;
}

/** A session is kept only while it has requests open. Without a session id, each HTTP request stands alone. */
export function createSessions(notary: Notary): (id: string | undefined) => Session {
  const sessions = new Map<string, Session>();
  const answers = new LRUCache<string, Sent>({ max: REMEMBERED_ANSWERS });

  function create(id: string | undefined): Session {
    const connection = createConnection(notary);
    const session: Session = {
      connection,
      flights: new Set(),
      remember: (eventId, sent) => answers.set(`${id}\n${eventId}`, sent),
      recall: (eventId) => answers.get(`${id}\n${eventId}`),
      settle(flight) {
        if (id === undefined) return;
        if (
          flight &&
          session.flights.delete(flight) &&
          connection.find(flight.exchange.id) === flight.exchange
        )
          setTimeout(() => {
            connection.forget(flight.exchange);
            session.settle();
          }, RESERVED_MS).unref();
        if (connection.open.size === 0 && sessions.get(id) === session) sessions.delete(id);
      },
    };
    if (id !== undefined) sessions.set(id, session);
    return session;
  }

  return (id) => (id === undefined ? undefined : sessions.get(id)) ?? create(id);
}
