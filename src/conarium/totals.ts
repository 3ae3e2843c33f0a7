import { MAX_CONARIUM_GAPS } from "../limits.ts";
import type { Declaration } from "./declaration.ts";
import { ConariumError } from "./failure.ts";
import type { Inspection } from "./inspect.ts";
import type { TrustedKeys } from "./signature.ts";
import { isBefore, type Period, type Usage } from "./usage.ts";
import { linkOf, requireSignature, walkChain } from "./walk.ts";

/** The parts of a declaration that follow from its receipts. */
export type Totals = Pick<Declaration, "period" | "chain" | "decisions" | "coverage">;

interface TotalsOptions {
  keys: TrustedKeys;
  scope: readonly string[];
  /** The seq at which the chain should start. */
  pin: number | undefined;
}

/** Checks the receipts and adds them up. Some may be missing, but those that are there must be one chain's. */
export async function totalsOf(files: string[], { keys, scope, pin }: TotalsOptions): Promise<Totals> {
  const notRecorded = new Set(scope);
  const decisions = { allow: 0, partial: 0, deny: 0 };
  const gaps: Totals["chain"]["gaps"] = [];
  let [count, firstSeq, unassignedReceiptCount] = [0, 0, 0];
  let period: Period | undefined;
  let last: Inspection | undefined;
  let disorder: string | undefined;

  /** Notes the gaps before a receipt, or says why it cannot follow the last. */
  function place(receipt: Inspection): string | undefined {
    const { seq } = receipt;
    if (!last) firstSeq = seq;
    if (!last && pin !== undefined && pin !== seq) gaps.push({ expectedSeq: pin, foundSeq: seq });
    const next = last ? last.seq + 1 : seq;
    if (seq < next) return `has seq ${seq} after ${next - 1}: it is repeated or out of order`;
    if (seq === next && receipt.prevHash !== linkOf(receipt, last))
      return "does not link to the receipt before it";
    if (gaps.length + seq - next > MAX_CONARIUM_GAPS)
      return `makes over ${MAX_CONARIUM_GAPS} missing receipts, which is more than a declaration can list`;
    for (let expectedSeq = next; expectedSeq < seq; expectedSeq++) gaps.push({ expectedSeq, foundSeq: seq });
  }

  function add({ start, end, decision, objects, isUnassigned }: Usage): void {
    count++;
    period ??= { start, end };
    if (isBefore(start, period.start)) period.start = start;
    if (isBefore(period.end, end)) period.end = end;
    if (decision === "allow" || decision === "partial" || decision === "deny") decisions[decision]++;
    if (isUnassigned) unassignedReceiptCount++;
    for (const object of objects) notRecorded.delete(object);
  }

  await walkChain(files, { keys, withUsage: true }, (receipt, file): undefined => {
    requireSignature(receipt, file);
    // A forged receipt further on is the graver finding, so this waits for the end.
    const problem = disorder ? undefined : place(receipt);
    if (problem) disorder = `${file} line ${receipt.line} ${problem}`;
    add(receipt.usage as Usage);
    last = receipt;
  }).catch((thrown) => {
    // Coverage has no exit code for an altered receipt but that of its signature.
    if (!(thrown instanceof ConariumError && thrown.code === "hash-mismatch")) throw thrown;
    throw new ConariumError("signature-invalid", thrown.message, thrown.details);
  });
  if (disorder) throw new ConariumError("coverage-inconsistent", disorder);
  if (!last || !period)
    throw new ConariumError("coverage-inconsistent", `${files.join(", ")} has no receipts`);

  const accessedObjects = scope.filter((object) => !notRecorded.has(object));
  const notRecordedObjects = scope.filter((object) => notRecorded.has(object));
  return {
    period,
    chain: {
      firstSeq,
      lastSeq: last.seq,
      count,
      contiguous: gaps.length === 0,
      gaps,
      windowStartPinned: pin !== undefined,
      expectedFirstSeq: pin ?? null,
    },
    decisions,
    coverage: {
      declared: scope.length,
      accessed: accessedObjects.length,
      notRecorded: notRecordedObjects.length,
      unassignedReceiptCount,
      accessedObjects,
      notRecordedObjects,
    },
  };
}
