import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { httpLog } from "../../client/http-log.ts";
import type { Connect, Refusal } from "../../client/log-api.ts";
import { messageOf, SelloError } from "../../error.ts";
import type { Policy } from "../../tlog/policy.ts";
import type { NotaryStatus } from "../notary.ts";
import { adopt, findOrphans } from "./adoption.ts";
import { claimOutbox, leaveFile } from "./folder.ts";
import { openJournal } from "./journal.ts";
import { createLookout, createPresence } from "./presence.ts";
import { createPublisher, type Publisher } from "./publisher.ts";
import { putRecord, recordBytes, type Sealed } from "./record.ts";
import { createSegments, type Entry, type Segment } from "./segments.ts";

const SWEEP_MS = 2000;
const POLL_MS = 5;
/** A bound on open files. The other orphans wait for the next sweep. */
const MAX_SEGMENTS = 256;
/** What a final receipt may have beyond its interrupted one, before it needs room that was not reserved. */
const GROWTH_BYTES = 512;

interface OutboxOptions {
  folder: string;
  policy: Policy;
  connect?: Connect;
  lingerMs: number;
  onError(error: SelloError): void;
}

export interface Outbox {
  /**
   * Stores receipts, all or none, and resolves when they are on disk. One that is `running` is
   * held back: `replace` takes its place, or whoever outlives this process publishes it.
   */
  store(
    receipts: readonly { envelopes: readonly Sealed[]; running: boolean; isHeartbeat?: boolean }[],
  ): Promise<Entry[][]>;
  /** Swaps a running call's envelopes for its final ones, in the same order of logs, in one write. */
  replace(entries: readonly Entry[], envelopes: readonly Sealed[]): Promise<void>;
  pendingBytes(log: string): number;
  status(): Omit<NotaryStatus, "running" | "anchored">;
  /** Publishes until nothing is pending, or the time is up. */
  flush(timeoutMs: number): Promise<void>;
  /** Stops sending and adopting. Running calls can still be replaced. */
  stop(): Promise<void>;
  /** Gives up the journals, after which a sibling publishes all that they hold. No call may be running. */
  close(): Promise<void>;
}

export async function openOutbox(options: OutboxOptions): Promise<Outbox> {
  const { policy, connect = httpLog, lingerMs, onError } = options;
  const folder = resolve(options.folder);
  const report = (cause: unknown): void =>
    onError(
      new SelloError("outbox-failed", `cannot tend the outbox ${folder}: ${messageOf(cause)}`, { cause }),
    );
  await claimOutbox(folder);
  const presence = createPresence(folder);
  await presence.announce();
  const lookout = createLookout(folder, sweep);
  const segments = createSegments(folder, presence, report);
  /** Journals that hold nothing more for this notary's logs. */
  const foreign = new Set<string>();
  let refused = 0;
  let isStopped = false;
  let hasMoreOrphans = false;
  let sweeping = Promise.resolve();

  const publishers = new Map<string, Publisher<Entry>>();
  for (const log of policy.logs) {
    const publisher = createPublisher<Entry>({
      log,
      api: connect(log),
      lingerMs,
      onError,
      onProven(proven) {
        segments.done(proven.keys());
        for (const [entry, { index }] of proven) entry.onSettled?.(index);
      },
      onRefused: (refusals) => keepRefused(log.url, refusals),
    });
    publishers.set(log.url, publisher);
  }

  async function keepRefused(url: string, refusals: Map<Entry, Refusal>): Promise<void> {
    const kept = [...refusals].map(([entry, { code, message }]) => ({
      ...entry,
      refusal: { code: code.slice(0, 100), message: message.slice(0, 500) },
    }));
    await leaveFile(folder, "refused", kept);
    segments.done(refusals.keys());
    refused += kept.length;
    for (const entry of refusals.keys()) entry.onSettled?.();
    const message = `${url} refused receipts (${kept[0]?.refusal.message}); they are kept in ${folder}; mend the cause, then run "sello outbox retry"`;
    onError(new SelloError("receipt-refused", message));
  }

  function enqueue(entries: Iterable<Entry>): void {
    for (const entry of entries) if (!entry.running) publishers.get(entry.log)?.add(entry);
  }

  async function adoptOrphans(): Promise<void> {
    hasMoreOrphans = false;
    await presence.announce();
    for (const orphan of await findOrphans(folder, presence.id, lookout)) {
      if (foreign.has(orphan.name)) continue;
      hasMoreOrphans = segments.all.size >= MAX_SEGMENTS;
      if (hasMoreOrphans || isStopped) return;
      const found = await adopt(folder, orphan, presence.id, onError).catch(report);
      if (!found) continue;
      const journal = openJournal(found.path, found.size);
      const segment: Segment = { name: orphan.name, journal, entries: new Set(), nextId: 0 };
      for (const entry of found.entries) {
        // Its process is dead, so a call that was running is now an interrupted one.
        if (publishers.has(entry.log)) segment.entries.add({ ...entry, running: false, segment });
        else if (!segment.hasForeign) {
          segment.hasForeign = true;
          foreign.add(orphan.name);
          const message = `${folder} holds receipts for ${entry.log}, which is not in this policy; run "sello outbox publish" with a policy that has it`;
          onError(new SelloError("log-not-in-policy", message));
        }
      }
      segments.all.add(segment);
      enqueue(segment.entries);
    }
  }

  function sweep(): Promise<void> {
    sweeping = sweeping.then(async () => {
      if (isStopped) return;
      await adoptOrphans().catch(report);
      await segments.compact().catch(report);
    });
    return sweeping;
  }

  await sweep();
  const timer = setInterval(sweep, SWEEP_MS).unref();

  return {
    async store(receipts) {
      const at = Date.now();
      const flat = receipts.flatMap(({ envelopes, running, isHeartbeat }) =>
        envelopes.map(({ log, envelope }) => ({ log, envelope, at, running, isHeartbeat })),
      );
      const entries = await segments.put(flat, reservedFor(flat.filter(({ running }) => running)));
      enqueue(entries);
      let next = 0;
      return receipts.map(({ envelopes }) => envelopes.map(() => entries[next++] as Entry));
    },
    async replace(entries, envelopes) {
      const at = Date.now();
      const finals = entries.map(({ id }, i) => ({ ...(envelopes[i] as Sealed), id, at, running: false }));
      await entries[0]?.segment.journal.append(putRecord(finals), -reservedFor(entries));
      enqueue(entries.map((entry, i) => Object.assign(entry, finals[i])));
    },
    pendingBytes: (log) => publishers.get(log)?.pendingBytes() ?? 0,
    status() {
      const now = Date.now();
      let oldest = now;
      const logs = [...publishers].map(([url, { pending, lastError }]) => {
        for (const { at } of pending) oldest = Math.min(oldest, at);
        return { url, depth: pending.size, lastError: lastError() };
      });
      return {
        depth: logs.reduce((sum, { depth }) => sum + depth, 0),
        oldestAgeMs: now - oldest,
        refused,
        logs,
      };
    },
    async flush(timeoutMs) {
      const deadline = performance.now() + timeoutMs;
      await sweep();
      for (const publisher of publishers.values()) publisher.hurry();
      const isPending = (): boolean => [...publishers.values()].some(({ pending }) => pending.size > 0);
      while (!isStopped && (isPending() || hasMoreOrphans) && performance.now() < deadline) {
        await sleep(POLL_MS);
        if (hasMoreOrphans && !isPending()) await sweep();
      }
    },
    async stop() {
      isStopped = true;
      clearInterval(timer);
      for (const publisher of publishers.values()) publisher.stop();
      await sweeping;
      lookout.close();
    },
    async close() {
      await segments.close();
      await presence.close();
    },
  };
}

function reservedFor(envelopes: readonly Sealed[]): number {
  return envelopes.reduce((bytes, envelope) => bytes + recordBytes(envelope) + GROWTH_BYTES, 0);
}
