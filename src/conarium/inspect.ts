import type { JsonObject } from "../json.ts";
import { ConariumError, type FailureKind } from "./failure.ts";
import type { Batch } from "./receipt-files.ts";
import { parseReceipt } from "./schema.ts";
import { signatureProblem, type TrustedKeys } from "./signature.ts";
import { type Usage, usageOf } from "./usage.ts";

export interface Checks {
  keys: TrustedKeys;
  withUsage?: boolean;
}

/** All that is kept of a receipt whose schema and hash are right. */
export interface Inspection {
  line: number;
  seq: number;
  prevHash: string;
  hash: string;
  /** Not yet a failure, because the checks of its place in the chain come first. */
  signatureProblem: string | undefined;
  anchor: unknown;
  undeclaredModel: boolean;
  undeclaredClient: boolean;
  usage: Usage | undefined;
}

export interface InspectedBatch {
  file: string;
  receipts: Inspection[];
  /** Of the receipt after those, which ended the batch. */
  fault?: { kind: FailureKind; message: string };
}

/** The checks that need no other receipt, and so can run on any thread. */
export function inspectBatch({ file, pieces }: Batch, { keys, withUsage }: Checks): InspectedBatch {
  const receipts: Inspection[] = [];
  try {
    for (const { text, line } of pieces) {
      const receipt = parseReceipt(text, `${file} line ${line}`);
      const { seq, prevHash, hash } = receipt.chain;
      receipts.push({
        line,
        seq,
        prevHash,
        hash,
        signatureProblem: signatureProblem(hash, receipt.sig, keys),
        anchor: receipt.anchor,
        undeclaredModel: isUndeclared(receipt.model),
        undeclaredClient: isUndeclared(receipt.client),
        usage: withUsage ? usageOf(receipt) : undefined,
      });
    }
    return { file, receipts };
  } catch (thrown) {
    if (!(thrown instanceof ConariumError)) throw thrown;
    return { file, receipts, fault: { kind: thrown.code, message: thrown.message } };
  }
}

function isUndeclared(part: unknown): boolean {
  return (part as JsonObject | null | undefined)?.source === "undeclared";
}
