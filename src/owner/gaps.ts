import type { VerifiedReceipt } from "./check-receipt.ts";
import { actionOf, LATE_MS, secondOf } from "./events.ts";
import { groupBy } from "./group-by.ts";
import type { Finding } from "./report.ts";

const MAX_LISTED = 10;

type Numbered = VerifiedReceipt & Required<Pick<VerifiedReceipt, "call">>;

/**
 * Finds the calls that a service numbered and no log holds. A missing tail leaves no trace.
 *
 * @param receipts All of them, from every log and before any filter.
 * @param completeAsOf The time up to which every log's answer is known to be whole, if there is one.
 */
export function findGaps(receipts: readonly VerifiedReceipt[], completeAsOf: number | undefined): Finding[] {
  const numbered = receipts.filter((receipt): receipt is Numbered => receipt.call !== undefined);
  return groupBy(
    numbered,
    ({ tokenReference, call, service }) => `${tokenReference} ${call.stream} ${service}`,
  ).flatMap((stream) =>
    checkStream(
      stream.sort((a, b) => a.call.seq - b.call.seq),
      completeAsOf,
    ),
  );
}

function checkStream(stream: readonly Numbered[], completeAsOf: number | undefined): Finding[] {
  const missing: { old: string[]; recent: string[] } = { old: [], recent: [] };
  const reused: string[] = [];
  for (const [i, receipt] of stream.entries()) {
    const previous = stream[i - 1];
    const [from, to] = [(previous?.call.seq ?? 0) + 1, receipt.call.seq - 1];
    if (from <= to) {
      const isRecent = completeAsOf === undefined || completeAsOf - receipt.integratedTime < LATE_MS;
      missing[isRecent ? "recent" : "old"].push(from === to ? `${from}` : `${from} to ${to}`);
    } else if (previous?.call.seq === receipt.call.seq && !isSameEvent(previous, receipt)) {
      reused.push(`${receipt.call.seq}`);
    }
  }

  const { service, tokenReference, call } = stream[0] as Numbered;
  const describe = (numbers: string[]): string => {
    const more = numbers.length > MAX_LISTED ? ` and ${numbers.length - MAX_LISTED} more` : "";
    return `call ${numbers.slice(0, MAX_LISTED).join(", ")}${more} of stream ${call.stream.slice(0, 16)} at ${service} (token ${tokenReference.slice(0, 8)})`;
  };
  const findings: Finding[] = [];
  if (missing.old.length > 0) {
    const message = `no log holds a valid receipt for ${describe(missing.old)}, though later calls were logged over 10 minutes ago; it was lost or held back`;
    findings.push({ code: "gap", severity: "found", mayBeLate: false, message });
  }
  if (missing.recent.length > 0) {
    const [severity, excuse] =
      completeAsOf === undefined
        ? (["unchecked", "it may be in a log that could not be checked in full"] as const)
        : (["found", "it may only be late, and waiting in the service's outbox"] as const);
    findings.push({
      code: "gap",
      severity,
      mayBeLate: true,
      message: `there is no valid receipt for ${describe(missing.recent)}; ${excuse}`,
    });
  }
  if (reused.length > 0) {
    findings.push({
      code: "call-number-reused",
      severity: "found",
      message: `two different receipts claim to be ${describe(reused)}`,
    });
  }
  return findings;
}

function isSameEvent(a: VerifiedReceipt, b: VerifiedReceipt): boolean {
  return secondOf(a) === secondOf(b) && actionOf(a) === actionOf(b);
}
