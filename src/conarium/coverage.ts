import { isDeepStrictEqual } from "node:util";
import type { SigningKey } from "../crypto/signing-key.ts";
import { counted } from "../display.ts";
import { readBytes } from "../io/files.ts";
import type { JsonObject } from "../json.ts";
import { MAX_CONARIUM_DECLARATION_BYTES } from "../limits.ts";
import { ulid } from "./access.ts";
import { DECLARATION_VERSION, type Declaration, declarationHash, parseDeclaration } from "./declaration.ts";
import { ConariumError, type Failure, failureOf } from "./failure.ts";
import { type KeySource, readTrustedKeys, signingKeyOf } from "./keys.ts";
import { chainFiles } from "./receipt-files.ts";
import { signatureProblem, signHash } from "./signature.ts";
import { type Totals, totalsOf } from "./totals.ts";
import { isBefore } from "./usage.ts";

export interface DeclareOptions {
  /** A file or directory of receipts. */
  receipts: string;
  /** The objects that the gateway may reach, spelt exactly as receipts name them. */
  scope: readonly string[];
  key: string | SigningKey;
  /** Other keys that signed some of the receipts. */
  pubkey?: readonly KeySource[];
  expectSeqFrom?: number;
}

export interface CoverageOptions {
  pubkey?: readonly KeySource[];
  /** A file or directory of receipts, from which everything declared is worked out again. */
  receipts?: string;
  expectSeqFrom?: number;
  allowGaps?: boolean;
  /** Told what a pass does not show. */
  onNote?(note: string): void;
}

export interface VerifiedCoverage {
  ok: true;
  code: 0;
  /** Its id. */
  declaration: string;
  version: string;
  /** Whether the chain has no gaps and its start is pinned. */
  complete: boolean;
  windowStartPinned: boolean;
  pinNote: string;
}

/**
 * Signs a coverage declaration, for receipts that verify. Gaps are declared, not refused.
 *
 * @example
 * await declareCoverage({ receipts: "receipts.jsonl", scope: ["public.orders"], key, expectSeqFrom: 1 });
 */
export async function declareCoverage(options: DeclareOptions): Promise<Declaration> {
  const scope = [...new Set(options.scope)];
  if (scope.length === 0 || scope.includes(""))
    throw new ConariumError("cannot-begin", "the scope needs at least one object, and each needs a name");
  const files = await chainFiles(options.receipts);
  const key = await signingKeyOf(options.key);
  const keys = await readTrustedKeys([key, ...(options.pubkey ?? [])]);
  const { period, ...totals } = await totalsOf(files, { keys, scope, pin: options.expectSeqFrom });
  const now = new Date();
  const body = { id: ulid(now), ts: now.toISOString(), period, declaredScope: scope, ...totals };
  const unsigned = { v: DECLARATION_VERSION, ...body } as const;
  return { ...unsigned, sig: signHash(declarationHash(unsigned), key) };
}

/** Verifies a declaration's file. The result is what `conarium-coverage --json` prints. */
export function verifyCoverage(path: string, options: CoverageOptions): Promise<VerifiedCoverage | Failure> {
  return verify(path, options).catch(failureOf);
}

async function verify(path: string, options: CoverageOptions): Promise<VerifiedCoverage> {
  const { receipts, expectSeqFrom, onNote } = options;
  const bytes = await readBytes(path, {
    what: "coverage declaration",
    maxBytes: MAX_CONARIUM_DECLARATION_BYTES,
  });
  const files = receipts === undefined ? undefined : await chainFiles(receipts);
  const keys = await readTrustedKeys(options.pubkey ?? []);
  const { declaration, hash } = parseDeclaration(bytes, path);
  const problem = signatureProblem(hash, declaration.sig, keys);
  if (problem) throw new ConariumError("signature-invalid", `${path} ${problem}`);

  const { chain, declaredScope: scope, coverage } = declaration;
  const pin = chain.expectedFirstSeq ?? undefined;
  if (files) requireTotals(declaration, await totalsOf(files, { keys, scope, pin }), path);
  if (expectSeqFrom !== undefined && expectSeqFrom !== chain.firstSeq) {
    const message = `${path} starts at seq ${chain.firstSeq}, not ${expectSeqFrom}`;
    throw new ConariumError("seq-gap", message, { expected: expectSeqFrom, found: chain.firstSeq });
  }
  const isWhole = isContiguous(chain);
  if (!isWhole) {
    const first = chain.gaps[0] ? `, the first at seq ${chain.gaps[0].expectedSeq}` : "";
    const message = `coverage is incomplete: the chain of ${path} has gaps${first}`;
    if (!options.allowGaps)
      throw new ConariumError("seq-gap", `${message}; --allow-gaps checks the rest`, { gaps: chain.gaps });
    onNote?.(message);
  }

  if (!files) onNote?.("the totals are the signer's word; give --receipts to check them");
  if (coverage.notRecorded > 0) onNote?.(`access NOT RECORDED for ${coverage.notRecordedObjects.join(", ")}`);
  if (coverage.unassignedReceiptCount)
    onNote?.(
      `no object is named by ${counted(coverage.unassignedReceiptCount, "receipt")}: that could be any`,
    );
  const windowStartPinned = expectSeqFrom !== undefined || chain.windowStartPinned === true;
  if (!windowStartPinned) onNote?.("receipts removed from the start would not show; give --expect-seq-from");
  return {
    ok: true,
    code: 0,
    declaration: declaration.id,
    version: declaration.v,
    complete: isWhole && windowStartPinned,
    windowStartPinned,
    pinNote: windowStartPinned ? "window start pinned" : "window start not pinned",
  };
}

/** The signer's word is not enough where its own figures show a gap. */
function isContiguous(chain: Declaration["chain"]): boolean {
  const { contiguous, gaps, count, firstSeq, lastSeq, expectedFirstSeq } = chain;
  const startsRight = (expectedFirstSeq ?? firstSeq) === firstSeq;
  return contiguous && gaps.length === 0 && count === lastSeq - firstSeq + 1 && startsRight;
}

function requireTotals(declaration: Declaration, totals: Totals, path: string): void {
  for (const part of ["chain", "decisions", "coverage", "period"] as const) {
    for (const [name, declared] of Object.entries(declaration[part])) {
      const found = (totals[part] as JsonObject)[name];
      // Whether the start was pinned is not a fact about the receipts.
      if (name === "windowStartPinned" || isDeepStrictEqual(declared, found)) continue;
      const times = [declared, found] as [string, string];
      if (part === "period" && !isBefore(...times) && !isBefore(times[1], times[0])) continue;
      const [was, is] = [declared, found].map((value) => JSON.stringify(value).slice(0, 200));
      const message = `${path} declares ${part}.${name} ${was}, but the receipts give ${is}`;
      throw new ConariumError("coverage-inconsistent", message);
    }
  }
}
