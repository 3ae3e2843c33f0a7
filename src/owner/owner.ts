import { setTimeout as sleep } from "node:timers/promises";
import { fromText, toText } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { groupEvents } from "./events.ts";
import { findGaps } from "./gaps.ts";
import { type Update, updateOf } from "./news.ts";
import { queryLog, uncheckedLog } from "./query-log.ts";
import { type LogReport, type Report, verdictOf } from "./report.ts";
import {
  type OwnerOptions,
  openMemory,
  openOwnerRegistry,
  readLogSources,
  readOwnerKeys,
} from "./settings.ts";
import { type Query, readSubjects } from "./subjects.ts";
import { Tally } from "./tally.ts";

export type { Query };

export interface Owner {
  reconstruct(query: Query): Promise<Report>;
  /** The report now, and again whenever it changes, until the signal aborts. It outlives a log's outage. */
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
  const owner = await openOwner(options);
  try {
    return await owner.reconstruct(options);
  } finally {
    await owner.close();
  }
}

/** For a program that reconstructs more than once: it reads the keys and the policy only now. */
export async function openOwner(options: OwnerOptions = {}): Promise<Owner> {
  const ownerKeys = await readOwnerKeys(options);
  const sources = await readLogSources(options);
  const registries = await openOwnerRegistry(options);
  const memory = await openMemory(options);
  const now = options.now ?? Date.now;

  async function reconstruct(query: Query): Promise<Report> {
    const { services } = query;
    const subjects = readSubjects(
      query,
      ownerKeys.map(({ publicKey }) => toText(publicKey, "base64url")),
    );
    const { signers, revoked } = await registries.current(0);
    const registry = { signers, revoked: await memory.revocations(revoked) };
    // A misspelt name would set every receipt aside, and the run would look clean.
    const unknown = services?.find((name) => ![...signers.values()].some(({ service }) => service === name));
    if (unknown !== undefined)
      throw new SelloError(
        "service-unknown",
        `no service in the registry is called ${JSON.stringify(unknown)}`,
      );

    const tally = new Tally();
    for (const finding of subjects.findings) tally.find(finding);
    const run = {
      references: [...subjects.agents.keys()].map((hex) => fromText(hex, "hex") as Uint8Array),
      services,
      registry,
      ownerKeys,
      memory,
      tally,
      now,
    };
    const logs = await Promise.all(sources.map((source) => queryLog(source, run)));
    for (const url of subjects.logs) {
      if (sources.some(({ log }) => log.url === url)) continue;
      logs.push(uncheckedLog(url));
      const message = `a token names the log ${url}, which is not in the policy; add its key and witnesses to see what it holds`;
      tally.find({ code: "log-untrusted", severity: "unchecked", log: url, message });
    }
    for (const gap of findGaps(tally.receipts, completeAsOf(logs))) tally.find(gap);

    const summary = tally.summary();
    return {
      verdict: verdictOf(summary),
      events: groupEvents(tally.receipts, subjects.agents),
      ...summary,
      logs,
    };
  }

  async function* follow(query: Query, signal?: AbortSignal): AsyncGenerator<Update> {
    for (let last: Report | undefined; !signal?.aborted; await sleep(1000)) {
      const report = await reconstruct(query);
      yield updateOf(report, last);
      last = report;
    }
  }

  return { reconstruct, follow, close: () => memory.close() };
}

function completeAsOf(logs: readonly LogReport[]): number | undefined {
  if (logs.some(({ completeness }) => completeness === "unknown")) return undefined;
  return Math.min(...logs.map(({ asOf }) => Date.parse(asOf as string)));
}
