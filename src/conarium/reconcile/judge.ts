import type { Attribution, Use } from "./attribution.ts";
import { spelling, type TableId } from "./catalog.ts";
import type { Cover } from "./cover.ts";
import type { Pattern } from "./window.ts";

/** The window's patterns, each in one class. */
export interface Classes {
  reconciled: (Pattern & { tables: string[] })[];
  unreconciled: (Pattern & { uncoveredTables: string[] })[];
  indeterminate: (Pattern & {
    uncoveredTables: string[];
    requiredSkewMs: number;
    boundaryPlausible: boolean;
  })[];
  unattributed: (Pattern & { reason: string })[];
  infrastructure: (Pattern & { rule: Attribution["rule"] })[];
}

export interface Attributed extends Attribution {
  pattern: Pattern;
}

export interface Clocks {
  declaredSkewMs: number | null;
  windowMs: number;
}

/** Skew can make a finding indeterminate, and never clears one. */
export function judge(patterns: Attributed[], cover: Cover, { declaredSkewMs, windowMs }: Clocks): Classes {
  const classes: Classes = {
    reconciled: [],
    unreconciled: [],
    indeterminate: [],
    unattributed: [],
    infrastructure: [],
  };
  const distanceOf = (table: TableId): number =>
    cover.inside.has(table) ? 0 : (cover.nearest.get(table) ?? Infinity);
  const isExplained = (distance: number): boolean =>
    distance < Infinity && distance <= (declaredSkewMs ?? Infinity);
  const needed = ({ meanings }: Use): number =>
    meanings.reduce((most, table) => Math.max(most, distanceOf(table)), 0);

  for (const { pattern, uses, doubt, rule } of patterns) {
    const uncovered = uses.filter((use) => needed(use) > 0);
    const uncoveredTables = uncovered.map(({ name }) => spelling(name));
    const requiredSkewMs = uncovered.reduce((most, use) => Math.max(most, needed(use)), 0);
    const gaps = uncovered.filter((use) => !isExplained(needed(use)));
    // A name that may as well mean a covered table proves no gap, and is not cleared either.
    const isProven = gaps.some(({ meanings }) => !meanings.some((table) => cover.inside.has(table)));
    const reason =
      doubt ?? (gaps[0] && `${spelling(gaps[0].name)} may mean ${gaps[0].meanings.join(" or ")}`);

    if (isProven) classes.unreconciled.push({ ...pattern, uncoveredTables });
    else if (reason) classes.unattributed.push({ ...pattern, reason });
    else if (uses.length === 0) classes.infrastructure.push({ ...pattern, rule });
    else if (uncovered.length === 0)
      classes.reconciled.push({ ...pattern, tables: [...new Set(uses.map(({ name }) => name.name))] });
    else {
      const boundaryPlausible = requiredSkewMs <= (declaredSkewMs ?? windowMs);
      classes.indeterminate.push({ ...pattern, uncoveredTables, requiredSkewMs, boundaryPlausible });
    }
  }
  return classes;
}

/**
 * The reconciled patterns on a table that saw more statements than its receipts may cover. All
 * of a table's patterns draw on the same receipts, or varying a statement would renew the bound.
 */
export function overBound(
  patterns: Attributed[],
  { reconciled }: Classes,
  cover: Cover,
  perReceipt: number,
): Set<string> {
  const queryids = new Set(reconciled.map(({ queryid }) => queryid));
  const drawing = patterns
    .filter(({ pattern }) => queryids.has(pattern.queryid))
    .map(({ pattern, uses }) => ({
      ...pattern,
      tables: [...new Set(uses.flatMap(({ meanings }) => meanings))],
    }));
  const statements = new Map<TableId, number>();
  for (const { tables, delta } of drawing)
    for (const table of tables) statements.set(table, (statements.get(table) ?? 0) + delta);
  const isOver = (table: TableId): boolean =>
    (statements.get(table) ?? 0) > perReceipt * (cover.inside.get(table) ?? 0);
  return new Set(drawing.filter(({ tables }) => tables.some(isOver)).map(({ queryid }) => queryid));
}
