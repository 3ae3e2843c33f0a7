import type { AgentEvent, Finding, Rejection, Report } from "./report.ts";

/** One step of a live view. */
export interface Update {
  /** All that is known now. It replaces the last, since a revocation can take events away. */
  report: Report;
  /** What the last report lacked. An event that gained a receipt is here again. */
  news: Pick<Report, "events" | "rejected" | "findings">;
}

export function updateOf(report: Report, last: Report | undefined): Update {
  const news = {
    events: added(report.events, last?.events, ({ receipts }: AgentEvent) => receipts.map(placeOf).join()),
    rejected: added(report.rejected, last?.rejected, placeOf),
    findings: added(
      report.findings,
      last?.findings,
      ({ code, log, message }: Finding) => `${code} ${log ?? message}`,
    ),
  };
  return { report, news };
}

function placeOf({ log, index }: Pick<Rejection, "log" | "index">): string {
  return `${index} ${log}`;
}

function added<T>(now: T[], before: T[] | undefined, keyOf: (item: T) => string): T[] {
  if (!before) return now;
  if (before === now) return [];
  const seen = new Set(before.map(keyOf));
  return now.filter((item) => !seen.has(keyOf(item)));
}
