import { SelloError } from "../error.ts";
import { defaultPath } from "../io/directory.ts";
import { listen } from "../io/listen.ts";
import type { Notary } from "../service/notary.ts";
import { createReporter } from "../service/report.ts";
import { requireNotary } from "../service/usage.ts";
import { type AppParts, canaryApp } from "./app.ts";
import { createProbes, type Probes } from "./probes.ts";
import { type Settings, settingsOf } from "./settings.ts";
import { openCanaryStore } from "./store.ts";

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
export interface Canary extends Pick<Probes, "issue" | "verify"> {
  /** What the pages' URLs begin with. */
  readonly url: string;
  /** Where it listens, which `url` may not show. */
  readonly port: number;
  readonly notary: Notary | undefined;
  /** Stops serving and closes the store. The notary stays open. */
  close(): Promise<void>;
}

/**
 * Opens a canary's store and serves its pages. An idle canary does not keep a process alive.
 *
 * @example
 * const canary = await openCanary({ notary, port: 8789 });
 * addCanaryTools(notarize(server, notary), canary);
 */
export function openCanary(options: CanaryOptions = {}): Promise<Canary> {
  return serveCanary(options, { isGuest: true });
}

/** `openCanary` for a process that may do nothing else. */
export async function serveCanary(
  options: CanaryOptions,
  { mcp, isGuest }: Pick<AppParts, "mcp"> & { isGuest?: boolean },
): Promise<Canary> {
  const { notary, dir, store: folder, host = "127.0.0.1", port, url: named, ...rest } = options;
  const { now = Date.now, onError, ...given } = rest;
  const settings = settingsOf(given);
  if (notary !== undefined) requireNotary(notary);
  if (named === undefined && ["0.0.0.0", "::", ""].includes(host))
    throw new SelloError("usage", "a canary on every address needs the url at which agents reach it");
  const publicUrl = named === undefined ? undefined : baseUrl(named);

  const store = await openCanaryStore(folder ?? defaultPath("canaryStore", dir), settings, now);
  // The app needs the port. It is made in the same turn of the event loop, so before any request.
  const listener = await listen(
    { fetch: (...request) => app.fetch(...request) },
    { host, port, isGuest },
  ).catch(async (thrown) => {
    await store.close();
    throw thrown;
  });
  const url = publicUrl ?? listener.url;
  const probes = createProbes({ store, settings, notary, url, now, onError: createReporter(onError) });
  const app: ReturnType<typeof canaryApp> = canaryApp({ probes, notary, url, mcp });

  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= listener.close().then(store.close));
  return { url, port: listener.port, notary, issue: probes.issue, verify: probes.verify, close };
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
