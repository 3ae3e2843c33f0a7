import type { Attested } from "./attested.ts";
import { type Comparison, compare } from "./differences.ts";
import { type Case, coverageDoubts, type DivergeOptions, receiptDoubts, spanDoubts } from "./doubts.ts";
import type { Pair } from "./pair.ts";
import { precedentsIn } from "./precedents.ts";
import type { Part, Reason } from "./report.ts";

const PARTS: Part[] = ["name", "input", "output", "status"];

/** With no `reason`, a lone span or receipt is an accusation, and so is a pair that `differs`. */
interface Judge {
  pair(pair: Pair): { same: Part[]; differs?: Part[]; reason?: Reason };
  receipt(attested: Attested): Reason | undefined;
  span(call: Pair["call"]): Reason | undefined;
}

export function createJudge(facts: Case, options: DivergeOptions): Judge {
  const { all, pairing } = facts;
  const precedents = lazily(() => precedentsIn(pairing.pairs));
  const whyNoReceipt = lazily(() => spanDoubts(facts, precedents().aliases, options));
  const whyUncovered = lazily(() => coverageDoubts(facts, options));
  const whyNoSpan = lazily(() => receiptDoubts(facts));
  const asked = new Set(all.filter(({ isRound }) => isRound).map(({ event }) => event.inputHash));

  /** The comparison, in the light of the other calls. */
  function partsOf({ call, attested, by }: Pair): Comparison {
    const parts = compare(call, attested);
    if (call.name !== attested.name && by === "trace-context" && (call.isMcp || pairing.names.has(call.name)))
      parts.name = "differs";
    // After a round that asked for input, the request also holds the answers, which no span has.
    if (
      asked.size > 0 &&
      parts.input === "differs" &&
      call.inputs.some(({ hashes }) => hashes.some((hash) => asked.has(hash)))
    )
      parts.input = "partial-payload";
    if (
      parts.output === "partial-payload" &&
      parts.status === "same" &&
      call.outputs.every(({ whole, shows }) => whole && shows !== "error") &&
      precedents().isTextWhole(attested)
    )
      parts.output = "differs";
    return parts;
  }

  function doubtOf({ call, attested, by }: Pair, parts: Comparison): Reason | undefined {
    const isNamed =
      call.name === attested.name || parts.name || precedents().aliases.get(call.name) === attested.name;
    if (call.isTentative || !isNamed) return "other-name";
    // A pair made by time may be of two calls: one whose receipt is missing, and one that the traces need not have.
    return by !== "trace-context" && whyUncovered()(attested) ? whyNoReceipt()(call) : undefined;
  }

  return {
    pair(pair) {
      const parts = partsOf(pair);
      const { name, input, output, status } = parts;
      const found = [name, input, output, status];
      // Copied, since a filtered list keeps spare room, and the report holds one for each call.
      const those = (kind: string): Part[] => PARTS.filter((_, i) => found[i] === kind).slice();
      const same = those("same");
      if (!found.includes("differs"))
        return { same, reason: found.find((each): each is Reason => each !== undefined && each !== "same") };
      const reason = doubtOf(pair, parts);
      return reason ? { same, reason } : { same, differs: those("differs") };
    },
    receipt: (attested) => whyUncovered()(attested) ?? whyNoSpan()(attested),
    span: (call) => whyNoReceipt()(call),
  };
}

/** An honest trace leaves nothing to doubt, and need not pay for the tables. */
function lazily<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}
