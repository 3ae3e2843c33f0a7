import { counted } from "../display.ts";
import type { AnchorCheckOptions } from "./anchor/check.ts";
import { ConariumError, type Failure, failureOf } from "./failure.ts";
import type { Inspection } from "./inspect.ts";
import { type KeySource, readTrustedKeys } from "./keys.ts";
import { HASH_TEXT } from "./receipt.ts";
import { chainFiles, readReceipts } from "./receipt-files.ts";
import { linkOf, requireSignature, walkChain } from "./walk.ts";

export interface VerifyOptions extends AnchorCheckOptions {
  pubkey?: readonly KeySource[];
  /** Implied by `requireHeadAnchor` and `anchors`, since an anchor that is only claimed shows nothing. */
  anchorCheck?: boolean;
  expectSeqFrom?: number;
  expectCount?: number;
  expectLastHash?: string;
  /** Requires a tail pin, and a start at seq 1 unless `expectSeqFrom` says otherwise. */
  strict?: boolean;
  /** Told what a pass does not show. */
  onNote?(note: string): void;
}

export interface VerifiedChain {
  ok: true;
  code: 0;
  count: number;
  undeclaredModel: number;
  undeclaredClient: number;
  /** Without an anchor check, these two say only what the receipts claim. */
  anchored: number;
  headAnchored: boolean;
  tailPinned: boolean;
  anchorSummary?: string;
}

export interface EmptyChain {
  ok: true;
  code: 0;
  warning: "empty";
  count: 0;
  tailPinned: boolean;
}

/**
 * Verifies a file or directory of Conarium receipts, versions 0.1 to 0.4, in memory that does not
 * grow with it. The result is what `conarium-verify --json` prints, and `code` is its exit code.
 *
 * @example
 * const result = await verifyChain("receipts.jsonl", { pubkey: ["gateway.pub.pem"], expectCount: 1200 });
 */
export function verifyChain(
  target: string,
  options: VerifyOptions,
): Promise<VerifiedChain | EmptyChain | Failure> {
  return verify(target, options).catch(failureOf);
}

async function verify(target: string, options: VerifyOptions): Promise<VerifiedChain | EmptyChain> {
  const { strict, expectSeqFrom = strict ? 1 : undefined, onNote } = options;
  const lastHash = pinnedHash(options.expectLastHash);
  const files = await chainFiles(target);
  const anchors =
    options.anchorCheck || options.requireHeadAnchor || options.anchors !== undefined
      ? (await import("./anchor/check.ts")).createAnchorCheck(options)
      : undefined;
  const totals = { count: 0, undeclaredModel: 0, undeclaredClient: 0, anchored: 0 };
  let head: Inspection | undefined;

  const keys = await readTrustedKeys(options.pubkey ?? []).catch(async (thrown) => {
    // Input that is not JSON is reported before a fault in the keys.
    for await (const _ of readReceipts(target));
    throw thrown;
  });
  await walkChain(files, { keys }, (receipt, file) => {
    requirePlace(receipt, head, head ? head.seq + 1 : expectSeqFrom, file);
    requireSignature(receipt, file);
    head = receipt;
    totals.count++;
    if (receipt.undeclaredModel) totals.undeclaredModel++;
    if (receipt.undeclaredClient) totals.undeclaredClient++;
    if (receipt.anchor === null) return;
    totals.anchored++;
    return anchors?.check({ anchor: receipt.anchor, chain: receipt }, file);
  });

  const { count } = totals;
  if (!head && options.expectSeqFrom !== undefined && options.expectCount !== 0)
    throw new ConariumError("seq-gap", `${target} has no receipts, and so none with seq ${expectSeqFrom}`);
  const report = anchors?.finish({ count, headSeq: head?.seq });
  for (const warning of report?.warnings ?? []) onNote?.(warning);
  requirePin("count of receipts", options.expectCount, count);
  requirePin("last hash", lastHash, head?.hash ?? null);
  const tailPinned = options.expectCount !== undefined || lastHash !== undefined || report?.pinsTail === true;
  const pins = "--expect-count, --expect-last-hash, or --anchor-check with an anchored head";
  if (!tailPinned && strict) throw new ConariumError("chain-broken", `--strict needs a tail pin: ${pins}`);
  if (!tailPinned) onNote?.(`receipts removed from the end would not show; pin the tail with ${pins}`);
  if (!head) return { ok: true, code: 0, warning: "empty", count: 0, tailPinned };

  const earlier = head.seq - count;
  if (earlier > 0 && expectSeqFrom === undefined)
    onNote?.(`the chain starts at seq ${earlier + 1}: ${counted(earlier, "earlier receipt")} not checked`);
  const summary = report && { anchorSummary: report.anchorSummary };
  return { ok: true, code: 0, ...totals, headAnchored: head.anchor !== null, tailPinned, ...summary };
}

function requirePlace(
  receipt: Inspection,
  previous: Inspection | undefined,
  seq: number | undefined,
  file: string,
): void {
  const link = linkOf(receipt, previous);
  if (receipt.prevHash !== link) {
    const problem = `does not link to ${link}: a receipt was removed, added or moved before it`;
    throw new ConariumError("chain-broken", `${file} line ${receipt.line} ${problem}`);
  }
  if (seq !== undefined && receipt.seq !== seq) {
    const problem = `has seq ${receipt.seq} where ${seq} belongs`;
    throw new ConariumError("seq-gap", `${file} line ${receipt.line} ${problem}`);
  }
}

function requirePin<T extends string | number>(what: string, expected: T | undefined, found: T | null): void {
  if (expected === undefined || expected === found) return;
  const message = `this is not the chain that was pinned: its ${what} is ${found ?? "absent"}, not ${expected}`;
  throw new ConariumError("chain-broken", message, { expected, found });
}

/** A mistyped pin must not read as a chain that was cut. */
function pinnedHash(given: string | undefined): string | undefined {
  if (given === undefined) return undefined;
  const hash = `sha256:${given
    .trim()
    .toLowerCase()
    .replace(/^sha256:/, "")}`;
  if (HASH_TEXT.test(hash)) return hash;
  throw new ConariumError("cannot-begin", "--expect-last-hash must be sha256: and 64 hex digits");
}
