import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type CanaryOptions, openCanary } from "../../src/canary/index.ts";
import { tempDir } from "../support/temp-dir.ts";

export const BUCKET_MS = 300_000;
export const FIRST_BUCKET = 6_000_000;

/** A canary on a clock that the test moves, ten seconds into a bucket. `reopen` is a restart on the same store. */
export async function testCanary(options: CanaryOptions = {}) {
  const clock = { time: FIRST_BUCKET * BUCKET_MS + 10_000 };
  const store = options.store ?? join(tempDir(), "canary-store");
  async function reopen(more: CanaryOptions = {}) {
    const opened = await openCanary({ store, now: () => clock.time, ...options, ...more });
    onTestFinished(() => opened.close());
    return opened;
  }
  return { canary: await reopen(), clock, store, reopen };
}

/** Fetches a page as an agent would, with no token, and gives the sentinel that it shows. */
export async function read(url: string, init?: RequestInit) {
  const page = await (await fetch(url, init)).text();
  const sentinel = page.match(/Sentinel: <code>([\w-]+)<\/code>/)?.[1];
  if (!sentinel) throw new Error(`no sentinel in ${page}`);
  return sentinel;
}

/** A reply's status and JSON, as one object. */
export async function ask(url: string, init?: RequestInit) {
  const reply = await fetch(url, init);
  return { status: reply.status, ...JSON.parse(await reply.text()) };
}

export const toolJson = (result: { content: { text: string }[] }) =>
  JSON.parse(result.content[0]?.text ?? "");
