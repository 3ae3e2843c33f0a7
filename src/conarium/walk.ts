import { stat } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { startPool } from "../io/worker-pool.ts";
import { ConariumError, failureOf } from "./failure.ts";
import { type Checks, type InspectedBatch, type Inspection, inspectBatch } from "./inspect.ts";
import { GENESIS_HASH } from "./receipt.ts";
import { readBatches } from "./receipt-files.ts";

/** Enough to keep every worker busy. With the size of a batch, this bounds the memory. */
const BATCHES_AHEAD = 8 * Math.min(availableParallelism(), 8);
/** A shorter chain is done before a worker has started. */
const WORKERS_FROM_BYTES = 2 * 1024 * 1024;

/** Only an anchor's check has anything to wait for. */
type Visit = (receipt: Inspection, file: string) => Promise<void> | undefined;

/**
 * Checks each receipt's schema, hash and signature on all cores, and visits them in the chain's order.
 * The first failure in that order is thrown, whichever is found first, with its `index` and `file`.
 */
export async function walkChain(files: string[], checks: Checks, visit: Visit): Promise<void> {
  const pool = startPool({
    work: inspectBatch,
    entry: new URL("./inspect-worker", import.meta.url),
    context: checks,
    workers: (await isLong(files)) ? undefined : 0,
  });
  const ahead: Promise<InspectedBatch>[] = [];
  let index = 0;

  async function visitNext(): Promise<void> {
    const { file, receipts, fault } = await (ahead.shift() as Promise<InspectedBatch>);
    try {
      for (const receipt of receipts) {
        const waiting = visit(receipt, file);
        if (waiting) await waiting;
        index++;
      }
      if (fault) throw new ConariumError(fault.kind, fault.message);
    } catch (thrown) {
      if (thrown instanceof ConariumError) Object.assign(thrown.details, { index, file });
      throw thrown;
    }
  }

  /** A file that cannot be read further fails in its turn, after the receipts that were read before. */
  async function* jobs(): AsyncGenerator<{ result: Promise<InspectedBatch> }> {
    for (const file of files) {
      try {
        for await (const batch of readBatches(file)) yield { result: pool.run(batch) };
      } catch (thrown) {
        const kind = thrown instanceof ConariumError ? thrown.code : "cannot-begin";
        const { message } = failureOf(thrown);
        return yield { result: Promise.resolve({ file, receipts: [], fault: { kind, message } }) };
      }
    }
  }

  try {
    for await (const { result } of jobs()) if (ahead.push(result) === BATCHES_AHEAD) await visitNext();
    while (ahead.length > 0) await visitNext();
  } finally {
    pool.close();
  }
}

/** What a receipt's `prevHash` must be. A chain may be the later part of one, whose start nothing here shows. */
export function linkOf(receipt: Inspection, previous: Inspection | undefined): string {
  return previous?.hash ?? (receipt.seq > 1 ? receipt.prevHash : GENESIS_HASH);
}

export function requireSignature({ signatureProblem, line }: Inspection, file: string): void {
  if (signatureProblem)
    throw new ConariumError("signature-invalid", `${file} line ${line} ${signatureProblem}`);
}

async function isLong(files: string[]): Promise<boolean> {
  let bytes = 0;
  for (const file of files) {
    const found = await stat(file);
    bytes += found.size;
    if (bytes >= WORKERS_FROM_BYTES || found.isFIFO()) return true;
  }
  return false;
}
