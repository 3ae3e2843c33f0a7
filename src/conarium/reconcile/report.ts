import { counted } from "../../display.ts";
import type { ResultV1 } from "./result-v1.ts";
import type { Pattern } from "./window.ts";

const MAX_QUERY_LENGTH = 160;
const MAX_LISTED = 50;

/** A /1 result for a person. The lines hold text from the database, which is not yet safe to print. */
export function reportLines(result: ResultV1): string[] {
  const { window, db, receipts, clocks, indeterminate } = result;
  const skew =
    clocks.declaredSkewMs === null
      ? "no skew bound was declared"
      : `the skew bound is ${clocks.declaredSkewMs}ms`;
  const outside = (found: (typeof indeterminate)[number]): string =>
    line(
      found,
      `[${found.uncoveredTables.join(", ")}] has a receipt ${found.requiredSkewMs}ms outside the window`,
    );
  const lines = [
    `window    ${window.start} to ${window.end}, role ${result.role}`,
    `database  ${counted(db.totalNewCalls, "call")} of ${counted(db.patternsWithActivity, "pattern")}, ${result.reconciled.length} reconciled`,
    `receipts  ${receipts.inWindow} in the window (${receipts.denied} denied), ${receipts.outOfWindow} outside`,
    ...section("infrastructure: session and catalog housekeeping", result.infrastructure, (found) =>
      line(found, found.rule),
    ),
    ...section(
      "UNOBSERVED: receipted, but not counted by the database; this does not fail the run",
      result.unobserved,
      ({ ts, objects }) => `${ts} [${objects.join(", ")}]`,
    ),
    ...section(
      `INDETERMINATE: uncovered only by the window's boundary, which two clocks decide; ${skew}`,
      indeterminate.filter((found) => found.boundaryPlausible),
      outside,
    ),
    ...section(
      "INDETERMINATE: the nearest receipt is further out than the window is long; not excused as a timing effect",
      indeterminate.filter((found) => !found.boundaryPlausible),
      outside,
    ),
    ...section("UNATTRIBUTED: the tables cannot be determined", result.unattributed, (found) =>
      line(found, found.reason),
    ),
    ...section(
      "UNRECONCILED: recorded by the database but not receipted; the gateway was bypassed, or its receipts were lost",
      result.unreconciled,
      (found) => line(found, `[${found.uncoveredTables.join(", ")}]`),
    ),
  ];
  if (receipts.unassigned > 0)
    lines.push(
      "",
      `The findings are not definitive: no object is named by ${counted(receipts.unassigned, "receipt")}.`,
    );
  if (result.ok)
    lines.push(
      "",
      "Clean: each table that was used has a receipt in the window. That is not a receipt for each statement.",
    );
  return lines;
}

function section<Found>(title: string, all: Found[], describe: (found: Found) => string): string[] {
  if (all.length === 0) return [];
  const rest = all.length > MAX_LISTED ? [`  and ${all.length - MAX_LISTED} more, which --json lists`] : [];
  return ["", title, ...all.slice(0, MAX_LISTED).map((found) => `  ${describe(found)}`), ...rest];
}

function line({ delta, query }: Pattern, finding: string): string {
  const text = query.replace(/\s+/g, " ").trim();
  return `+${delta} ${finding}: ${text.length > MAX_QUERY_LENGTH ? `${text.slice(0, MAX_QUERY_LENGTH)}…` : text}`;
}
