import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";

const REQUEST_TIMEOUT_MS = 30_000;
const GRACE_MS = 2000;
const MAX_CONNECTIONS = 10_000;

/** In PEM. */
export interface Certificate {
  cert: string;
  key: string;
}

interface ListenOptions {
  host?: string;
  port?: number;
  tls?: Certificate;
  /** The process is an author's. It keeps its own `Request` and `Response`, and may end while this is idle. */
  isGuest?: boolean;
}

export interface Listener {
  /** Such as `http://127.0.0.1:8787`. */
  url: string;
  port: number;
  /** For the TLS connections that are made from now on. */
  replaceCertificate(certificate: Certificate): void;
  /** Stops listening, and gives the requests under way a moment to finish. */
  close(): Promise<void>;
}

/** Serves a Hono app, or anything else with a `fetch`. By default on loopback, at a free port. */
export async function listen(
  app: { fetch: Parameters<typeof getRequestListener>[0] },
  { host = "127.0.0.1", port = 0, tls, isGuest }: ListenOptions = {},
): Promise<Listener> {
  const timeouts = {
    requestTimeout: REQUEST_TIMEOUT_MS,
    headersTimeout: REQUEST_TIMEOUT_MS / 3,
    connectionsCheckingInterval: 2000,
  };
  const handle = getRequestListener(app.fetch, { overrideGlobalObjects: !isGuest });
  const secure =
    tls && createTlsServer({ ...timeouts, ...tls, handshakeTimeout: timeouts.headersTimeout }, handle);
  const server = secure ?? createServer(timeouts, handle);
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, host), "listening");
  if (isGuest) server.unref();
  const bound = (server.address() as AddressInfo).port;
  return {
    url: `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${bound}`,
    port: bound,
    replaceCertificate: (certificate) => secure?.setSecureContext(certificate),
    async close() {
      const cutOff = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(cutOff);
    },
  };
}
