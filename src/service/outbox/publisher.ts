import { type LogApi, LogRefusal, type Placement, type Refusal } from "../../client/log-api.ts";
import { publish } from "../../client/publish.ts";
import { messageOf, SelloError } from "../../error.ts";
import { MAX_BATCH_ENVELOPES } from "../../limits.ts";
import type { TrustedLog } from "../../tlog/policy.ts";
import type { Stored } from "./record.ts";

/** Well under a log's own limit, and under the 1 MiB that proxies often have. */
const BATCH_BYTES = 512 * 1024;
const FIRST_BACKOFF_MS = 100;
/** Between batches of heartbeats alone: the moment in which a process that has nothing else to do ends. */
const IDLE_REST_MS = 200;
const MAX_BACKOFF_MS = 15_000;
const MAX_RETRY_AFTER_MS = 60 * 60_000;

interface PublisherOptions<Entry> {
  log: TrustedLog;
  api: LogApi;
  /** How long a receipt waits for others to share its request. */
  lingerMs: number;
  onProven(proven: Map<Entry, Placement>): void;
  /** Must keep them. If it fails, they are tried again. */
  onRefused(refused: Map<Entry, Refusal>): Promise<void>;
  onError(error: SelloError): void;
}

/** Sends one log its envelopes, one batch at a time, until each is proven or refused for good. */
export interface Publisher<Entry> {
  add(entry: Entry): void;
  readonly pending: ReadonlySet<Entry>;
  pendingBytes(): number;
  /** Why the last attempt failed, if it did. */
  lastError(): SelloError | undefined;
  /** Cuts short a linger or a backoff, though not a Retry-After. */
  hurry(): void;
  stop(): void;
}

export function createPublisher<Entry extends Stored>(options: PublisherOptions<Entry>): Publisher<Entry> {
  const { log, api, lingerMs } = options;
  const pending = new Set<Entry>();
  const stopping = new AbortController();
  let pendingBytes = 0;
  let heartbeats = 0;
  let batchBytes = BATCH_BYTES;
  let failures = 0;
  let notBefore = 0;
  let lastError: SelloError | undefined;
  let timer: NodeJS.Timeout | undefined;
  let sending: Promise<void> | undefined;

  function schedule(delayMs: number): void {
    clearTimeout(timer);
    timer = undefined;
    if (sending || pending.size === 0 || stopping.signal.aborted) return;
    // Heartbeats never stop coming, so a process that stayed for them might never end.
    const isIdle = heartbeats === pending.size;
    const wait = Math.max(delayMs, notBefore - performance.now());
    if (wait <= 0) sending = send();
    else timer = setTimeout(() => schedule(0), wait);
    // A script stays for its receipts' first attempt, but not for a log that is down.
    if (lastError || isIdle) timer?.unref();
  }

  function nextBatch(): Entry[] {
    const batch: Entry[] = [];
    let bytes = 0;
    for (const entry of pending) {
      bytes += entry.envelope.length;
      if (batch.length > 0 && (bytes > batchBytes || batch.length === MAX_BATCH_ENVELOPES)) break;
      batch.push(entry);
    }
    return batch;
  }

  function remove(entries: Iterable<Entry>): void {
    for (const entry of entries) {
      if (!pending.delete(entry)) continue;
      pendingBytes -= entry.envelope.length;
      if (entry.isHeartbeat) heartbeats--;
    }
  }

  async function attempt(batch: Entry[]): Promise<void> {
    const envelopes = batch.map(({ envelope }) => envelope);
    const results = await publish(api, log, envelopes, stopping.signal);
    const proven = new Map<Entry, Placement>();
    const refused = new Map<Entry, Refusal>();
    let deferral: Refusal | undefined;
    for (const [i, result] of results.entries()) {
      const entry = batch[i] as Entry;
      if ("index" in result) proven.set(entry, result);
      else if (isForGood(result)) refused.set(entry, result);
      else {
        if ((result.retryAfterMs ?? 0) >= (deferral?.retryAfterMs ?? 0)) deferral = result;
        // To the back, so that it cannot hold up the others.
        pending.delete(entry);
        pending.add(entry);
      }
    }
    remove(proven.keys());
    options.onProven(proven);
    if (proven.size > 0) failures = 0;
    if (refused.size > 0) await options.onRefused(refused);
    remove(refused.keys());
    if (deferral) throw new LogRefusal(deferral);
  }

  async function send(): Promise<void> {
    let delayMs: number;
    try {
      await attempt(nextBatch());
      failures = 0;
      lastError = undefined;
      delayMs = pendingBytes > batchBytes ? 0 : lingerMs;
    } catch (thrown) {
      // The failure of a whole request says nothing of any one receipt, whatever its status.
      const refusal = thrown instanceof LogRefusal ? thrown : undefined;
      if (refusal?.status === 413) batchBytes = Math.min(batchBytes, pendingBytes) / 2;
      notBefore = performance.now() + Math.min(refusal?.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS);
      delayMs = Math.min(FIRST_BACKOFF_MS * 2 ** failures++, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2);
      lastError = new SelloError(
        thrown instanceof SelloError ? thrown.code : "publish-failed",
        `receipts for ${log.url} stay in the outbox, to be sent again: ${messageOf(thrown)}`,
        { cause: thrown },
      );
      if (!stopping.signal.aborted) options.onError(lastError);
    }
    sending = undefined;
    schedule(heartbeats === pending.size ? Math.max(delayMs, IDLE_REST_MS) : delayMs);
  }

  return {
    pending,
    pendingBytes: () => pendingBytes,
    lastError: () => lastError,
    add(entry) {
      pending.add(entry);
      pendingBytes += entry.envelope.length;
      if (entry.isHeartbeat) heartbeats++;
      else if (!lastError) timer?.ref();
      // A timer even for no linger, so that the receipts of one commit share a request.
      if (!timer) schedule(Math.max(lingerMs, 1));
    },
    hurry() {
      failures = 0;
      schedule(0);
    },
    stop() {
      stopping.abort();
      clearTimeout(timer);
    },
  };
}

/** A new key reaches a log's copy of the registry some time after it reaches the service. */
function isForGood({ status, code }: Refusal): boolean {
  return status >= 400 && status < 500 && status !== 429 && code !== "kid-unknown";
}
