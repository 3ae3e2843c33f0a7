import { EXIT_CODES } from "../failure.ts";
import { bareName } from "./catalog.ts";
import type { Cover, Unobserved } from "./cover.ts";
import type { Classes, Clocks } from "./judge.ts";
import type { Profile } from "./profile.ts";
import type { Snapshot } from "./snapshot.ts";

/** The /1 result, whose `code` is the exit code. */
export interface ResultV1 extends Classes {
  ok: boolean;
  code: number;
  v: "conarium-reconcile/0.1";
  window: { start: string; end: string };
  role: string;
  source: string;
  db: { patternsWithActivity: number; totalNewCalls: number };
  receipts: Cover["counts"] & { coveredObjects: string[] };
  clocks: Clocks & { window: string; receipts: string };
  unobserved: Unobserved[];
}

export function resultV1(
  [before, after]: [Snapshot, Snapshot],
  classes: Classes,
  cover: Cover,
  clocks: Clocks,
  profile: Profile | undefined,
): ResultV1 {
  const patterns = Object.values(classes).flat() as Classes[keyof Classes];
  const code = codeOf(classes);
  const named = profile?.value.clocks;
  return {
    ok: code === 0,
    code,
    v: "conarium-reconcile/0.1",
    window: { start: before.ts, end: after.ts },
    role: after.role,
    source: after.source,
    db: {
      patternsWithActivity: patterns.length,
      totalNewCalls: patterns.reduce((sum, { delta }) => sum + delta, 0),
    },
    receipts: {
      ...cover.counts,
      coveredObjects: [...new Set([...cover.inside.keys()].map(bareName))].sort(),
    },
    clocks: { window: named?.observation ?? after.source, receipts: named?.receipt ?? "gateway", ...clocks },
    ...classes,
    unobserved: cover.unobserved,
  };
}

function codeOf({ unreconciled, unattributed, indeterminate }: Classes): number {
  if (unreconciled.length + unattributed.length > 0) return EXIT_CODES.unreconciled;
  return indeterminate.length > 0 ? EXIT_CODES.indeterminate : 0;
}
