import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { toText } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import type { Registry } from "../identity/registry.ts";
import { MAX_HIDE_AMONG } from "../limits.ts";
import { keepInspector } from "./inspector.ts";
import { type Update, updateOf } from "./news.ts";
import type { Report } from "./report.ts";
import {
  type OwnerOptions,
  openMemory,
  openOwnerRegistry,
  readLogSources,
  readOwnerKeys,
} from "./settings.ts";
import { type Query, readSubjects, type Subjects } from "./subjects.ts";
import { Trail } from "./trail.ts";

export type { Query };

const POLL_MS = 1000;
/** A live view reads the registry again after this many polls' time. */
const POLLS_A_REGISTRY = 10;

export interface Owner {
  reconstruct(query: Query): Promise<Report>;
  /**
   * The report now, and again whenever it changes, until the signal aborts. It outlives a log's outage.
   *
   * @example
   * for await (const { news } of owner.follow({ scan: true }, signal)) console.log(news.events);
   */
  follow(query: Query, signal?: AbortSignal): AsyncIterable<Update>;
  close(): Promise<void>;
}

/**
 * What the agents that held these tokens did, as the services attest it. It asks every log in
 * the policy, and throws only if it cannot begin: all that it meets after that is in the report.
 *
 * @example
 * const { verdict, events } = await reconstruct({ tokens: [token] });
 */
export async function reconstruct(options: OwnerOptions & Query): Promise<Report> {
  const owner = await open(options);
  try {
    return await owner.reconstruct(options);
  } finally {
    await owner.close();
  }
}

/** For a program that reconstructs more than once: it reads the keys and the policy only now, and keeps its worker threads. */
export function openOwner(options: OwnerOptions = {}): Promise<Owner> {
  return open(options, keepInspector());
}

async function open(options: OwnerOptions, inspectors?: ReturnType<typeof keepInspector>): Promise<Owner> {
  const ownerKeys = await readOwnerKeys(options);
  const publicKeys = ownerKeys.map(({ publicKey }) => toText(publicKey, "base64url"));
  const sources = await readLogSources(options);
  const registries = await openOwnerRegistry(options);
  const memory = await openMemory(options);
  const { now = Date.now, pollMs = POLL_MS } = options;

  async function todaysRegistry(maxAgeMs: number): Promise<Registry> {
    const { signers, revoked } = await registries.current(maxAgeMs);
    return { signers, revoked: memory.revocations(revoked) };
  }

  function openTrail(
    { services, scan = false, hideAmong }: Query,
    subjects: Subjects,
    registry: Registry,
    signal?: AbortSignal,
  ): Trail {
    // A misspelt name would set every receipt aside, and the run would look clean.
    const unknown = services?.find(
      (name) => ![...registry.signers.values()].some(({ service }) => service === name),
    );
    if (unknown !== undefined)
      throw new SelloError(
        "service-unknown",
        `no service in the registry is called ${JSON.stringify(unknown)}`,
      );
    if (
      hideAmong !== undefined &&
      !(Number.isInteger(hideAmong) && hideAmong >= 2 && hideAmong <= MAX_HIDE_AMONG)
    )
      throw new SelloError("usage", `hideAmong must be a whole number from 2 to ${MAX_HIDE_AMONG}`);
    const { agents } = subjects;
    return new Trail(sources, subjects, {
      agents,
      scan,
      hideAmong,
      services,
      registry,
      ownerKeys,
      memory,
      now,
      signal,
    });
  }

  async function reconstruct(query: Query): Promise<Report> {
    const subjects = readSubjects(query, publicKeys);
    const registry = await todaysRegistry(0);
    const kept = inspectors?.for({ registry, ownerKeys, services: query.services?.slice() });
    return openTrail(query, subjects, registry).read(query.onProgress, kept);
  }

  async function* follow(query: Query, signal?: AbortSignal): AsyncGenerator<Update> {
    let current: { registry: Registry; list: Query; trail: Trail } | undefined;
    let last: Report | undefined;
    while (!signal?.aborted) {
      const start = performance.now();
      const registry = await todaysRegistry(last ? POLLS_A_REGISTRY * pollMs : 0);
      const list = (await query.reread?.()) ?? query;
      // A new token, key or revocation can change the verdict on any entry, so all are judged again.
      if (list !== current?.list || !isDeepStrictEqual(registry, current.registry)) {
        const subjects = readSubjects({ ...query, ...list }, publicKeys);
        current = { registry, list, trail: openTrail(query, subjects, registry, signal) };
      }
      const report = await current.trail.read(last ? undefined : query.onProgress);
      // A reading that was cut short would pass for a whole one.
      if (signal?.aborted) return;
      // Costly polls come less often, to spare the log.
      const rest = last ? Math.min(Math.max(pollMs, performance.now() - start), 30 * pollMs) : pollMs;
      if (!isDeepStrictEqual(report, last)) yield updateOf(report, last);
      last = report;
      await sleep(rest, undefined, { signal }).catch(() => {});
    }
  }

  async function close(): Promise<void> {
    await inspectors?.close();
    await memory.close();
  }

  return { reconstruct, follow, close };
}
