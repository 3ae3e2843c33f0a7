import { formatTimestamp } from "../../receipt/timestamp.ts";
import type { Report } from "../report.ts";
import { type Attested, attestedCalls } from "./attested.ts";
import type { Call } from "./calls.ts";
import { compare } from "./differences.ts";
import { clockOffsets, coverageDoubts, type DivergeOptions, receiptDoubts, spanDoubts } from "./doubts.ts";
import { type Pair, pairCalls } from "./pair.ts";
import { ACCUSATIONS, type Divergence, type Entry, type Part, type Reason } from "./report.ts";
import type { Traces } from "./traces.ts";

const PARTS: Part[] = ["name", "input", "output", "status"];

type Kind = Exclude<keyof Divergence, "verdict" | "paired">;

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
  const facts = { report, traces, all, pairing, offsets: clockOffsets(pairing.pairs) };
  const whyNoReceipt = lazily(() => spanDoubts(facts, options));
  const whyUncovered = lazily(() => coverageDoubts(facts, options));
  const whyNoSpan = lazily(() => receiptDoubts(facts));
  const names = new Set(all.map(({ name }) => name));
  const asked = new Set(all.flatMap(({ isRound, event }) => (isRound ? event.inputHash : [])));
  const paired = { "trace-context": 0, "input-hash": 0, "name-and-time": 0 };
  const found: { kind: Kind; time: number; entry: Entry }[] = [];

  function judge({ call, attested, by }: Pair): [Kind, Partial<Entry>] {
    const parts = compare(call, attested);
    const isRenamed = call.name !== attested.name;
    const isGuess = by !== "trace-context";
    if (isRenamed && !isGuess && (call.isMcp || names.has(call.name))) parts.name = "differs";
    // After a round that asked for input, the request also holds the answers, which no span has.
    if (
      asked.size > 0 &&
      parts.input === "differs" &&
      call.inputs.some(({ hashes }) => hashes.some((hash) => asked.has(hash)))
    )
      parts.input = "partial-payload";
    const same = PARTS.filter((part) => parts[part] === "same");
    const differs = PARTS.filter((part) => parts[part] === "differs");
    let reason = Object.values(parts).find(
      (part): part is Reason => ![undefined, "same", "differs"].includes(part),
    );
    if (differs.length > 0) {
      // A pair made by time may be of two calls: one whose receipt is missing, and one that the traces need not have.
      if (call.isTentative || (isRenamed && !parts.name)) reason = "other-name";
      else reason = isGuess && whyUncovered(attested) ? whyNoReceipt(call) : undefined;
      if (!reason) return ["altered", { pairedBy: by, same, differs }];
    }
    return reason ? ["cannotTell", { pairedBy: by, same, reason }] : ["agreed", { pairedBy: by, same }];
  }

  for (const pair of pairing.pairs) {
    paired[pair.by]++;
    const [kind, detail] = judge(pair);
    const entry = Object.assign(receiptEntry(pair.attested), { span: spanOf(pair.call) }, detail);
    found.push({ kind, time: pair.attested.time, entry });
  }
  for (const attested of pairing.attested) {
    const reason = whyUncovered(attested) ?? whyNoSpan(attested);
    const entry = Object.assign(receiptEntry(attested), reason && { reason });
    found.push({ kind: reason ? "cannotTell" : "hidden", time: attested.time, entry });
  }
  for (const call of pairing.calls) {
    if (call.isTentative) continue;
    const reason = whyNoReceipt(call);
    const entry = {
      name: call.name,
      time: formatTimestamp(call.end),
      span: spanOf(call),
      ...(reason && { reason }),
    };
    found.push({ kind: reason ? "cannotTell" : "claimed", time: call.end, entry });
  }

  const lists: Record<Kind, Entry[]> = { hidden: [], claimed: [], altered: [], cannotTell: [], agreed: [] };
  for (const { kind, entry } of found.sort((a, b) => a.time - b.time)) lists[kind].push(entry);
  const verdict = ACCUSATIONS.some((kind) => lists[kind].length > 0) ? "found" : report.verdict;
  return { verdict, ...lists, paired };
}

/** An honest trace leaves nothing to doubt, and need not pay for the tables. */
function lazily<T>(make: () => (item: T) => Reason | undefined): (item: T) => Reason | undefined {
  let made: ReturnType<typeof make> | undefined;
  return (item) => {
    made ??= make();
    return made(item);
  };
}

function receiptEntry({ name, event, receipt: { log, index } }: Attested): Entry {
  const { service, actionType, status, timestamp } = event;
  return { name, time: timestamp, receipt: { service, actionType, status, log, index } };
}

function spanOf({ node: { file, span }, name, status }: Call): Entry["span"] {
  const said = status === undefined ? null : status === "success" ? status : "error";
  return { file, traceId: span.traceId, spanId: span.spanId, name, status: said };
}
