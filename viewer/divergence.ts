import { diverge } from "../src/owner/divergence/diverge.ts";
import type { DivergeOptions } from "../src/owner/divergence/doubts.ts";
import { ACCUSATIONS, type Divergence, describeEntry, summaryOf } from "../src/owner/divergence/report.ts";
import type { Traces } from "../src/owner/divergence/traces.ts";
import type { Report } from "../src/owner/report.ts";
import type { Comparison } from "./wire.ts";

const MAX_LISTED = 500;
const KINDS = [...ACCUSATIONS, "cannotTell"] as const;

/** What the agent says it did. */
export interface Account extends DivergeOptions {
  traces: Traces;
}

/** Compares each report with the traces. Most bring only a newer checkpoint, and need no new comparison. */
export function divergenceFeed({ traces, ...options }: Account): (report: Report) => Comparison {
  let last:
    | { events: Report["events"]; state: string; isWaiting: boolean; comparison: Comparison }
    | undefined;
  const stateOf = ({ logs, findings, rejectedCount }: Report, isWaiting: boolean): string =>
    JSON.stringify([
      logs.map(({ completeness, asOf }) => [completeness, isWaiting && asOf]),
      findings,
      rejectedCount,
    ]);
  return (report) => {
    if (last?.events !== report.events || last.state !== stateOf(report, last.isWaiting)) {
      const divergence = diverge(report, traces, options);
      const isWaiting = divergence.cannotTell.some(({ reason }) => reason === "too-recent");
      last = {
        events: report.events,
        state: stateOf(report, isWaiting),
        isWaiting,
        comparison: comparisonOf(divergence),
      };
    }
    return last.comparison;
  };
}

function comparisonOf(divergence: Divergence): Comparison {
  const entries = KINDS.flatMap((kind) =>
    divergence[kind]
      .slice(0, MAX_LISTED)
      .map((entry) => ({ kind, code: entry.reason ?? "", message: describeEntry(entry) })),
  );
  const count = ACCUSATIONS.reduce((sum, kind) => sum + divergence[kind].length, 0);
  return {
    summary: summaryOf(divergence),
    count,
    entries,
    unlisted: count + divergence.cannotTell.length - entries.length,
  };
}
