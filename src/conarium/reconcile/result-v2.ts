import { hashText } from "../receipt.ts";
import type { Profile } from "./profile.ts";
import type { ResultV1 } from "./result-v1.ts";
import type { Pattern } from "./window.ts";

type Outcome = "excluded" | "observed-without-receipt" | "receipted-without-observation" | "indeterminate";
type Bound = "operator-declared" | "undeclared";

export interface Item {
  outcome: Outcome;
  /** The hash of the statement's text, which a /2 result never holds. */
  pattern?: string;
  reason?: string;
  rule?: { id: string; version: string };
  objects?: string[];
  requiredSkewMs?: number;
  ts?: string;
}

/** The /2 result. It decides only what a declared bound lets it decide, and has no exit code. */
export interface ResultV2 {
  v: "coverage-reconciliation/2";
  window: ResultV1["window"];
  source: string;
  snapshots: { start: string; end: string };
  receipts: string;
  profile: { digest: string; version: string } | null;
  bounds: { multiplicity: Bound; skew: Bound; exclusion: Bound };
  outcome: "exceptions" | "no-exceptions";
  /** Matched patterns are counted, and not listed. */
  items: Item[];
  counts: Record<Outcome | "matched", number>;
}

/** `exceeded` holds the queryids that are over the multiplicity bound, if one is declared. */
export function resultV2(
  v1: ResultV1,
  digests: Pick<ResultV2, "snapshots" | "receipts">,
  profile: Profile | undefined,
  exceeded: Set<string> | undefined,
): ResultV2 {
  const exclusions = profile?.value.exclusions ?? [];
  const items: Item[] = [];
  const add = (outcome: Outcome, { query }: Pattern, rest: Partial<Item>): void =>
    void items.push({ outcome, pattern: hashText(query), ...rest });

  for (const found of v1.infrastructure) {
    const rule = exclusions.find(({ id }) => id === found.rule);
    if (rule) add("excluded", found, { rule });
    else
      add("indeterminate", found, { reason: profile ? "exclusion-not-in-profile" : "exclusion-undeclared" });
  }
  for (const found of v1.unattributed) add("indeterminate", found, { reason: "unattributed" });
  for (const found of v1.unreconciled)
    add("observed-without-receipt", found, { objects: found.uncoveredTables });
  for (const found of v1.indeterminate)
    add("indeterminate", found, { reason: "window-boundary", requiredSkewMs: found.requiredSkewMs });
  for (const found of v1.reconciled) {
    const objects = found.tables;
    if (!exceeded) add("indeterminate", found, { reason: "multiplicity-undeclared", objects });
    else if (exceeded.has(found.queryid))
      add("observed-without-receipt", found, { reason: "multiplicity-exceeded", objects });
  }
  for (const { objects, ts } of v1.unobserved)
    items.push({ outcome: "receipted-without-observation", objects, ts });

  const counts = {
    matched: exceeded ? v1.reconciled.length - exceeded.size : 0,
    excluded: 0,
    "observed-without-receipt": 0,
    "receipted-without-observation": 0,
    indeterminate: 0,
  };
  for (const { outcome } of items) counts[outcome]++;
  return {
    v: "coverage-reconciliation/2",
    window: v1.window,
    source: v1.source,
    ...digests,
    profile: profile ? { digest: profile.digest, version: profile.value.version } : null,
    bounds: {
      multiplicity: bound(exceeded !== undefined),
      skew: bound(v1.clocks.declaredSkewMs !== null),
      exclusion: bound(exclusions.length > 0),
    },
    outcome: items.length > counts.excluded ? "exceptions" : "no-exceptions",
    items,
    counts,
  };
}

function bound(isDeclared: boolean): Bound {
  return isDeclared ? "operator-declared" : "undeclared";
}
