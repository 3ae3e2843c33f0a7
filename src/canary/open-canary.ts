import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { SelloError } from "../error.ts";
import { defaultPath } from "../io/directory.ts";
import type { Notary } from "../service/notary.ts";
import { createReporter } from "../service/report.ts";
import { requireNotary } from "../service/usage.ts";
import { type AppParts, canaryApp } from "./app.ts";
import { notingTokens } from "./callers.ts";
import { createProbes, type Probes } from "./probes.ts";
import { type Settings, settingsOf } from "./settings.ts";
import { openCanaryStore } from "./store.ts";

const REQUEST_TIMEOUT_MS = 30_000;
const GRACE_MS = 2000;

export interface CanaryOptions extends Partial<Settings> {
  /** Gives each issue, fetch and verdict a receipt, and keeps each token's sessions apart. */
  notary?: Notary;
  /** `SELLO_DIR`, or `.sello`. */
  dir?: string;
  /** The store's folder. `SELLO_CANARY_STORE`, else `canary-store` in `dir`. */
  store?: string;
  /** Where the pages are served: `127.0.0.1` by default. */
  host?: string;
  /** A free one by default. Name one for URLs that outlive the process. */
  port?: number;
  /** Where agents reach that, if by another name or through a proxy. */
  url?: string;
  /** The clock, in Unix milliseconds. */
  now?(): number;
  /** Told why the canary was unavailable. By default a line on stderr. */
  onError?(error: SelloError): void;
}

/** `issue` and `verify` are the two tools, for a program that puts an agent to the test itself. */
export interface Canary<Given extends Notary | undefined = Notary | undefined>
  extends Pick<Probes, "issue" | "verify"> {
  /** What the pages' URLs begin with. */
  readonly url: string;
  /** The notary that was given, as `notarize` must get it: this one tells the tools whose call they serve. */
  readonly notary: Given;
  /** Stops serving and closes the store. The notary stays open. */
  close(): Promise<void>;
}

/**
 * Opens a canary's store and serves its pages. An idle canary does not keep a process alive.
 *
 * @example
 * const canary = await openCanary({ notary: await openNotary() });
 * addCanaryTools(notarize(server, canary.notary), canary);
 */
export function openCanary(options: CanaryOptions & { notary: Notary }): Promise<Canary<Notary>>;
export function openCanary(options?: CanaryOptions): Promise<Canary>;
export async function openCanary(options: CanaryOptions = {}): Promise<Canary> {
  const { canary, server } = await serveCanary(options);
  server.unref();
  return canary;
}

/** `openCanary` for a process that does nothing else. */
export async function serveCanary(
  options: CanaryOptions,
  mcp?: AppParts["mcp"],
): Promise<{ canary: Canary; server: Server }> {
  const { notary, dir, store: folder, host = "127.0.0.1", port = 0, url: named, ...rest } = options;
  const { now = Date.now, onError, ...given } = rest;
  const settings = settingsOf(given);
  if (notary !== undefined) requireNotary(notary);
  if (named === undefined && ["0.0.0.0", "::", ""].includes(host))
    throw new SelloError("usage", "a canary on every address needs the url at which agents reach it");
  const publicUrl = named === undefined ? undefined : baseUrl(named);

  const store = await openCanaryStore(folder ?? defaultPath("canaryStore", dir), settings, now);
  const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS });
  try {
    await once(server.listen(port, host), "listening");
  } catch (thrown) {
    await store.close();
    throw thrown;
  }
  const bound = (server.address() as AddressInfo).port;
  const url = publicUrl ?? `http://${host.includes(":") ? `[${host}]` : host}:${bound}`;
  const probes = createProbes({ store, settings, notary, url, now, onError: createReporter(onError) });
  const app = canaryApp({ probes, notary, url, mcp });
  // The process is the author's, and keeps its own `Request` and `Response`.
  server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));

  async function close(): Promise<void> {
    const cutOff = setTimeout(() => server.closeAllConnections(), GRACE_MS);
    await new Promise((resolve) => server.close(resolve));
    clearTimeout(cutOff);
    await store.close();
  }
  let closing: Promise<void> | undefined;
  const { issue, verify } = probes;
  return {
    server,
    canary: {
      url,
      notary: notary && notingTokens(notary),
      issue,
      verify,
      close: () => (closing ??= close()),
    },
  };
}

function baseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname)
    return url.href.replace(/\/$/, "");
  throw new SelloError(
    "usage",
    "the canary's url must be like https://canary.example, with no user or query",
  );
}
