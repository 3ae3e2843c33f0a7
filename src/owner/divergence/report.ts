import type { Status } from "../../receipt/body.ts";
import type { Report } from "../report.ts";

// What `diverge` returns and `--json` prints. Times are RFC 3339 in UTC, and each list is oldest first.

export interface Divergence {
  /** `found` if anything is hidden, claimed or altered; otherwise the lookup's own verdict. */
  verdict: Report["verdict"];
  /** A receipt, and no span. */
  hidden: Entry[];
  /** A span, and no receipt. */
  claimed: Entry[];
  /** Both, and they differ. */
  altered: Entry[];
  cannotTell: Entry[];
  /** Both, and nothing that both tell of differs. */
  agreed: Entry[];
  /** How many pairs were made in each way. */
  paired: Record<PairedBy, number>;
}

export type PairedBy = "trace-context" | "input-hash" | "name-and-time";
export type Part = "name" | "input" | "output" | "status";

export interface Entry {
  /** The tool, or else the action type. */
  name: string;
  /** When the call ended: by the receipt if there is one. */
  time: string;
  span?: { file: string; traceId: string; spanId: string; name: string; status: "success" | "error" | null };
  receipt?: { service: string; actionType: string; status: Status; log: string; index: number };
  pairedBy?: PairedBy;
  /** For a pair: the parts that were compared and found the same. */
  same?: Part[];
  /** For an altered call. */
  differs?: Part[];
  /** For a call of which it cannot be told. */
  reason?: Reason;
}

export const REASONS = {
  "no-receipts": "nothing shows that this tool issues receipts",
  "lookup-incomplete": "the lookup is not complete, so a receipt may be missing from it",
  "too-recent": "the span is near or after the lookup's time, so its receipt may be on its way",
  "not-delivered": "the call failed or has not ended, and may never have reached the service",
  downstream: "a server made this call, perhaps with a token of its own",
  "outside-period": "the receipt is outside the traces' period, which --from and --to can widen",
  "other-trace": "the receipt names a trace that was not given, or a span that was not sampled",
  "other-agent": "no span pairs with any receipt of this agent",
  "other-name": "a span with another name may have made this call",
  retry: "it looks like an earlier attempt or round of a call that has a span",
  "partial-payload": "the span's input or output is cut, masked or reworded, so its hash cannot be compared",
  "outcome-unknown": "the service has not attested how the call ended",
  "no-answer": "the service succeeded, and the agent may not have heard its answer",
} as const;

export type Reason = keyof typeof REASONS;

const PAIRED_BY: Record<PairedBy, string> = {
  "trace-context": "trace context",
  "input-hash": "input hash",
  "name-and-time": "name and time",
};

export const ACCUSATIONS = ["hidden", "claimed", "altered"] as const;

/** An entry in a sentence. It quotes the trace and the service, so pass it through `printable`. */
export function describeEntry({ name, time, span, receipt, pairedBy, differs, reason }: Entry): string {
  const places = [
    span && `span ${span.spanId || "with no id"} in ${span.file}`,
    receipt && `entry ${receipt.index} of ${receipt.log}`,
    pairedBy && `paired by ${PAIRED_BY[pairedBy]}`,
  ];
  const changes = differs?.map((part) => {
    if (part === "name") return `the span calls it ${span?.name}`;
    if (part !== "status") return `the ${part} differs`;
    return `the receipt says ${receipt?.status}, and the span does not`;
  });
  const lack = receipt
    ? `the receipt says ${receipt.status}, and there is no span in the traces given`
    : "there is no receipt in the logs so far";
  const what = reason ? REASONS[reason] : (changes?.join("; ") ?? lack);
  const where = places.filter(Boolean).join(", ");
  return `${time.slice(0, 10)} ${time.slice(11, 19)} ${name}${receipt ? ` at ${receipt.service}` : ""}: ${what} (${where})`;
}

export function summaryOf({ agreed, hidden, claimed, altered, cannotTell, paired }: Divergence): string {
  const counts = { agreed, hidden, claimed, altered, "cannot tell": cannotTell };
  const tally = Object.entries(counts).map(([kind, { length }]) => `${length.toLocaleString("en")} ${kind}`);
  const ways = Object.entries(paired).flatMap(([by, count]) =>
    count > 0 ? `${count.toLocaleString("en")} by ${PAIRED_BY[by as PairedBy]}` : [],
  );
  return `${tally.join(", ")}. ${ways.length > 0 ? `Paired ${ways.join(", ")}.` : "No span was paired with a receipt."}`;
}
