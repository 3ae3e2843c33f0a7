import type { VerifiedReceipt } from "./check-receipt.ts";
import type { Finding, Rejection } from "./report.ts";

const MAX_LISTED = 1000;

/**
 * What one log has been found to hold. Anyone can pile entries under a reference, so only valid receipts
 * are all kept. An entry may be met twice: by a lookup and a scan, or when a bad answer is asked for again.
 */
export class Tally {
  readonly receipts = new Map<number, VerifiedReceipt>();
  readonly rejected = new Map<number, Rejection>();
  rejectedCount = 0;
  readonly others = new Map<string | null, number>();
  readonly #listed = new Map<string, number>();

  /** @param isRepeat Whether it may have been counted before. */
  reject(rejection: Rejection, isRepeat: boolean): void {
    const listed = this.#listed.get(rejection.code) ?? 0;
    if (this.rejected.has(rejection.index) || (isRepeat && listed >= MAX_LISTED)) return;
    this.rejectedCount++;
    this.#listed.set(rejection.code, listed + 1);
    if (listed < MAX_LISTED) this.rejected.set(rejection.index, rejection);
  }

  countApart(service: string | null): void {
    this.others.set(service, (this.others.get(service) ?? 0) + 1);
  }
}

/** A log's fault is told once, however many tokens or entries meet it. */
export class Findings {
  readonly #kinds = new Map<string, { finding: Finding; count: number }>();

  add(finding: Finding): void {
    const known = this.#kinds.get(finding.code) ?? { finding, count: 0 };
    if (known.count === 0 || known.finding.message !== finding.message) known.count++;
    this.#kinds.set(finding.code, known);
  }

  has(code: string): boolean {
    return this.#kinds.has(code);
  }

  list(): Finding[] {
    return Array.from(this.#kinds.values(), ({ finding, count }) =>
      count > 1 ? { ...finding, message: `${finding.message} (and ${count - 1} more like it)` } : finding,
    );
  }
}
