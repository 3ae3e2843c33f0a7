import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";

const REQUEST_TIMEOUT_MS = 30_000;
const GRACE_MS = 2000;

export interface Listener {
  /** Such as `http://127.0.0.1:8787`. */
  url: string;
  port: number;
  /** Stops listening, and gives the requests under way a moment to finish. */
  close(): Promise<void>;
}

/** Serves a Hono app, or anything else with a `fetch`. By default on loopback, at a free port. */
export async function listen(
  app: { fetch: Parameters<typeof getRequestListener>[0] },
  { host = "127.0.0.1", port = 0 }: { host?: string; port?: number } = {},
): Promise<Listener> {
  const timeouts = {
    requestTimeout: REQUEST_TIMEOUT_MS,
    headersTimeout: REQUEST_TIMEOUT_MS / 3,
    connectionsCheckingInterval: 2000,
  };
  const server = createServer(timeouts, getRequestListener(app.fetch));
  await once(server.listen(port, host), "listening");
  const bound = (server.address() as AddressInfo).port;
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${bound}`,
    port: bound,
    async close() {
      const cutOff = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(cutOff);
    },
  };
}
