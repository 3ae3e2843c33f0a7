import type { VerifiedReceipt } from "./check-receipt.ts";
import type { Finding, Rejection, Report } from "./report.ts";

const MAX_LISTED = 1000;

/** Collects what one run meets. Anyone can pile entries under a reference, so only valid receipts are all kept. */
export class Tally {
  readonly receipts: VerifiedReceipt[] = [];
  readonly #rejected: Rejection[] = [];
  readonly #rejections = new Map<string, number>();
  readonly #findings = new Map<string, { finding: Finding; count: number }>();
  readonly #others = new Map<string | null, number>();

  reject(rejection: Rejection): void {
    const kind = `${rejection.code} ${rejection.log}`;
    const count = (this.#rejections.get(kind) ?? 0) + 1;
    this.#rejections.set(kind, count);
    if (count <= MAX_LISTED) this.#rejected.push(rejection);
  }

  /** A log's fault is told once, however many tokens or entries meet it. */
  find(finding: Finding): void {
    const kind = `${finding.code} ${finding.log ?? finding.message}`;
    const known = this.#findings.get(kind) ?? { finding, count: 0 };
    if (known.count === 0 || known.finding.message !== finding.message) known.count++;
    this.#findings.set(kind, known);
  }

  countApart(service: string | null): void {
    this.#others.set(service, (this.#others.get(service) ?? 0) + 1);
  }

  summary(): Pick<Report, "rejected" | "rejectedCount" | "findings" | "others"> {
    return {
      rejected: this.#rejected.sort((a, b) => (a.log === b.log ? a.index - b.index : a.log < b.log ? -1 : 1)),
      rejectedCount: [...this.#rejections.values()].reduce((sum, count) => sum + count, 0),
      findings: [...this.#findings.values()].map(({ finding, count }) =>
        count > 1 ? { ...finding, message: `${finding.message} (and ${count - 1} more like it)` } : finding,
      ),
      others: [...this.#others].map(([service, count]) => ({ service, count })),
    };
  }
}
