import type { VerifiedReceipt } from "./check-receipt.ts";
import { groupEvents } from "./events.ts";
import { findGaps } from "./gaps.ts";
import { groupBy } from "./group-by.ts";
import { heartbeatOf, summaryOf, type Watch, watchesOf } from "./heartbeats.ts";
import { createInspector, type Inspector } from "./inspector.ts";
import { type LogAnswer, LogQuery, uncheckedLog } from "./query-log.ts";
import { type AgentEvent, type Finding, type LogReport, type Report, verdictOf } from "./report.ts";
import { scanFindings, unknownTokens } from "./scan-findings.ts";
import { findSilences } from "./silences.ts";
import type { Query, Subjects } from "./subjects.ts";
import type { LogSource, Run } from "./visit.ts";

/** What follows from the receipts of all logs together. */
interface Digest {
  receipts: number;
  /** How many of them are not heartbeats. */
  calls: number;
  events: AgentEvent[];
  watches: Watch[];
  strangers: Finding[];
  gaps: Finding[];
  /** The gaps were worked out as of this. */
  completeAsOf: number | undefined;
}

/** One query of all the logs, under one registry. Each reading asks only for what is new. */
export class Trail {
  readonly #queries: LogQuery[];
  readonly #subjects: Subjects;
  readonly #run: Run;
  readonly #retired: string[];
  #digest: Digest | undefined;
  #wasBlind = false;
  #backAt: number | undefined;

  constructor(sources: readonly LogSource[], subjects: Subjects, run: Run) {
    this.#queries = sources.map((source) => new LogQuery(source, run));
    this.#subjects = subjects;
    this.#run = run;
    this.#retired = sources.flatMap(({ log, final }) => (final ? log.url : []));
  }

  /** @param kept One for the run's keys that outlives this reading. */
  async read(onProgress: Query["onProgress"], kept?: Inspector): Promise<Report> {
    const { registry, ownerKeys, services } = this.#run;
    const inspector = kept ?? createInspector({ registry, ownerKeys, services });
    // Its workers' memory is free before the timeline, which needs the most, is made.
    const answers = await this.#ask(inspector, onProgress).finally(() => kept ?? inspector.close());
    const logs = answers.map(({ report }) => report);
    const findings = [...this.#subjects.findings, ...answers.flatMap((answer) => answer.findings)];
    for (const url of this.#subjects.logs) {
      if (logs.some((log) => log.url === url)) continue;
      logs.push(uncheckedLog(url));
      const message = `a token names the log ${url}, which is not in the policy; add its key and witnesses to see what it holds`;
      findings.push({ code: "log-untrusted", severity: "unchecked", log: url, message });
    }

    const others = new Map<string | null, number>();
    const countApart = (service: string | null, count: number): void =>
      void others.set(service, (others.get(service) ?? 0) + count);
    const tallies = this.#queries.map(({ tally }) => tally);
    for (const tally of tallies) for (const [service, count] of tally.others) countApart(service, count);
    if (this.#run.scan) {
      const scans = this.#queries.flatMap(({ scan }) => scan ?? []);
      findings.push(...scanFindings(scans, logs, this.#run.services && ((count) => countApart(null, count))));
    }
    const { events, watches, strangers, gaps } = this.#digestOf(completeAsOf(logs));
    const asOf = heardUntil(logs, this.#retired);
    if (this.#wasBlind) this.#backAt = asOf;
    this.#wasBlind = asOf === undefined;
    const silences = findSilences(watches, { asOf, backAt: this.#backAt, registry, services });
    const summary = {
      rejected: tallies.flatMap(({ rejected }) => [...rejected.values()].sort((a, b) => a.index - b.index)),
      rejectedCount: tallies.reduce((sum, { rejectedCount }) => sum + rejectedCount, 0),
      findings: findings.concat(strangers, gaps, silences),
      others: Array.from(others, ([service, count]) => ({ service, count })),
    };
    const heartbeats = watches.map((watch) =>
      summaryOf(watch, this.#subjects.agents.get(watch.tokenReference)),
    );
    return {
      verdict: verdictOf(summary),
      events,
      ...summary,
      logs,
      ...(heartbeats.length > 0 && { heartbeats }),
    };
  }

  #ask(inspector: Inspector, onProgress: Query["onProgress"]): Promise<LogAnswer[]> {
    const sum = { done: 0, total: 0 };
    const shareOf = (mine = { done: 0, total: 0 }): Query["onProgress"] =>
      onProgress &&
      ((done, total) => {
        sum.done += done - mine.done;
        sum.total += total - mine.total;
        Object.assign(mine, { done, total });
        onProgress(sum.done, sum.total);
      });
    return Promise.all(this.#queries.map((query) => query.read(inspector, shareOf())));
  }

  /** A trail only gains receipts, so their number tells whether there is anything to work out again. */
  #digestOf(completeAsOf: number | undefined): Digest {
    const count = this.#queries.reduce((sum, { tally }) => sum + tally.receipts.size, 0);
    const same = this.#digest?.receipts === count ? this.#digest : undefined;
    if (same && (same.gaps.length === 0 || same.completeAsOf === completeAsOf)) return same;
    const receipts: VerifiedReceipt[] = [];
    const heartbeats: VerifiedReceipt[] = [];
    for (const { tally } of this.#queries)
      for (const receipt of tally.receipts.values())
        (heartbeatOf(receipt) ? heartbeats : receipts).push(receipt);
    const { agents, anchored } = this.#subjects;
    const events =
      this.#digest?.calls === receipts.length ? this.#digest.events : groupEvents(receipts, agents);
    // A token that the owner did not give is news even if it has only heartbeats.
    const firstBeats = groupBy(heartbeats, ({ tokenReference }) => tokenReference).map(([first]) => first);
    this.#digest = {
      receipts: count,
      calls: receipts.length,
      events,
      watches: watchesOf(heartbeats, anchored),
      strangers: this.#run.scan ? unknownTokens(events.concat(groupEvents(firstBeats, agents))) : [],
      gaps: findGaps(receipts, completeAsOf),
      completeAsOf,
    };
    return this.#digest;
  }
}

function completeAsOf(logs: readonly LogReport[]): number | undefined {
  if (logs.some(({ completeness }) => completeness === "unknown")) return undefined;
  return Math.min(...logs.map(({ asOf }) => Date.parse(asOf as string)));
}

/** A retired log is whole for ever, so its last time must not end the checking of heartbeats in the others. */
function heardUntil(logs: readonly LogReport[], retired: readonly string[]): number | undefined {
  const live = logs.filter(({ url, completeness }) => completeness === "unknown" || !retired.includes(url));
  return completeAsOf(live.length > 0 ? live : logs);
}
