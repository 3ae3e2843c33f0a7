import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { pageHtml } from "#pages";
import { expected } from "../src/error.ts";
import { listen } from "../src/io/listen.ts";
import { makeEvidence, requireNotPrivate } from "../src/owner/evidence/make.ts";
import { openOwner, type Query } from "../src/owner/owner.ts";
import type { OwnerOptions } from "../src/owner/settings.ts";
import { viewerApp } from "./app.ts";
import { type Account, divergenceFeed } from "./divergence.ts";
import { createTrail } from "./trail.ts";

const RETRY_MS = 2000;

interface Viewer {
  /** With the secret as its fragment, which a browser puts in no request and no referrer. */
  url: string;
  /** Rejects if the first check cannot begin, or on a bug. Otherwise it lasts until the viewer is closed. */
  following: Promise<void>;
  close(): Promise<void>;
}

/** Serves the owner's trail on loopback, and keeps it up to date. */
export async function serveViewer(
  options: OwnerOptions,
  query: Query,
  port = 0,
  account?: Account,
): Promise<Viewer> {
  const html = await pageHtml("page");
  const owner = await openOwner(options);
  const secret = randomBytes(24).toString("hex");
  const trail = createTrail();
  const compare = account && divergenceFeed(account);
  const closing = new AbortController();
  const { signal } = closing;
  const app = viewerApp({
    html,
    secret,
    trail,
    evidence(receipts) {
      requireNotPrivate(query.hideAmong);
      return makeEvidence(options, receipts);
    },
    closing: signal,
  });
  const listener = await listen(app, { port }).catch(async (thrown) => {
    await owner.close();
    throw thrown;
  });

  async function follow(): Promise<void> {
    let hasBegun = false;
    while (!signal.aborted) {
      try {
        for await (const { report } of owner.follow({ ...query, onProgress: trail.progress }, signal)) {
          trail.update(report, compare?.(report));
          hasBegun = true;
        }
      } catch (thrown) {
        if (!hasBegun) throw thrown;
        // Such as a registry gone stale. The page says so, and keeps what it has.
        trail.fail(expected(thrown).message);
        await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
      }
    }
  }
  const following = follow();

  return {
    url: `${listener.url}/#${secret}`,
    following,
    async close() {
      closing.abort();
      trail.wakeAll();
      await Promise.allSettled([listener.close(), following]);
      await owner.close();
    },
  };
}
