import { formatTimestamp } from "../../receipt/timestamp.ts";
import type { Report } from "../report.ts";
import { type Attested, attestedCalls } from "./attested.ts";
import type { Call } from "./calls.ts";
import type { DivergeOptions } from "./doubts.ts";
import { createJudge } from "./judge.ts";
import { pairCalls } from "./pair.ts";
import { ACCUSATIONS, type Divergence, type Entry } from "./report.ts";
import type { Traces } from "./traces.ts";

/**
 * Compares what an agent says it did with what services attest.
 *
 * @param report Whole, as `reconstruct` gave it. A receipt that was filtered out would make its span "claimed".
 * @example
 * const { hidden, claimed, altered } = diverge(await reconstruct({ tokens }), await readTraces(["run.jsonl"]));
 */
export function diverge(report: Report, traces: Traces, options: DivergeOptions = {}): Divergence {
  const all = attestedCalls(report.events);
  const pairing = pairCalls(traces, all);
  const judge = createJudge({ report, traces, all, pairing }, options);
  const paired = { "trace-context": 0, "input-hash": 0, "name-and-time": 0 };
  const found: { kind: keyof typeof lists; time: number; entry: Entry }[] = [];
  const lists = { hidden: [], claimed: [], altered: [], cannotTell: [], agreed: [] } as Omit<
    Divergence,
    "verdict" | "paired"
  >;

  for (const pair of pairing.pairs) {
    const { call, attested, by } = pair;
    paired[by]++;
    const { same, differs, reason } = judge.pair(pair);
    const entry: Entry = {
      name: attested.name,
      time: attested.event.timestamp,
      receipt: receiptOf(attested),
      span: spanOf(call),
      pairedBy: by,
      same,
    };
    if (differs) entry.differs = differs;
    if (reason) entry.reason = reason;
    found.push({ kind: entry.differs ? "altered" : "agreed", time: attested.time, entry });
  }
  for (const attested of pairing.attested) {
    const reason = judge.receipt(attested);
    const entry = {
      name: attested.name,
      time: attested.event.timestamp,
      receipt: receiptOf(attested),
      ...(reason && { reason }),
    };
    found.push({ kind: "hidden", time: attested.time, entry });
  }
  for (const call of pairing.calls) {
    if (call.isTentative) continue;
    const reason = judge.span(call);
    const entry = {
      name: call.name,
      time: formatTimestamp(call.end),
      span: spanOf(call),
      ...(reason && { reason }),
    };
    found.push({ kind: "claimed", time: call.end, entry });
  }

  for (const { kind, entry } of found.sort((a, b) => a.time - b.time))
    lists[entry.reason ? "cannotTell" : kind].push(entry);
  const verdict = ACCUSATIONS.some((kind) => lists[kind].length > 0) ? "found" : report.verdict;
  return { verdict, ...lists, paired };
}

function receiptOf({
  event: { service, actionType, status },
  receipt: { log, index },
}: Attested): Entry["receipt"] {
  return { service, actionType, status, log, index };
}

function spanOf({ node: { file, span }, name, status }: Call): Entry["span"] {
  const said = status === undefined ? null : status === "success" ? status : "error";
  return { file, traceId: span.traceId, spanId: span.spanId, name, status: said };
}
