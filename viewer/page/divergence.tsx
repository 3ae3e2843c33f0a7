import type { JSX } from "preact";
import { type Problem, ProblemList } from "../parts/problem-list.tsx";
import type { Comparison } from "../wire.ts";

const KINDS: Record<Comparison["entries"][number]["kind"], Pick<Problem, "tone" | "kind">> = {
  hidden: { tone: "bad", kind: "Hidden" },
  claimed: { tone: "bad", kind: "Claimed" },
  altered: { tone: "bad", kind: "Altered" },
  cannotTell: { tone: "note", kind: "Cannot tell" },
};

export function Divergence({
  comparison: { summary, entries, unlisted },
}: {
  comparison: Comparison;
}): JSX.Element {
  return (
    <ProblemList label="Divergence" problems={entries.map((entry) => ({ ...entry, ...KINDS[entry.kind] }))}>
      <header>
        <h2>The agent's traces</h2>
        <p class="hint">
          {summary}
          {unlisted > 0 &&
            ` ${unlisted.toLocaleString("en")} are not listed here; "sello diverge --json" has all.`}
        </p>
      </header>
    </ProblemList>
  );
}
