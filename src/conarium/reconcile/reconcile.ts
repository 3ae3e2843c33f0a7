import { attribute } from "./attribution.ts";
import { createCatalog } from "./catalog.ts";
import { readCover } from "./cover.ts";
import { type Attributed, judge, overBound } from "./judge.ts";
import { declaredSkew, readProfile } from "./profile.ts";
import { type ResultV1, resultV1 } from "./result-v1.ts";
import { type ResultV2, resultV2 } from "./result-v2.ts";
import { readSnapshot } from "./snapshot.ts";
import { loadSqlReader } from "./sql.ts";
import { windowOf } from "./window.ts";

export interface ReconcileOptions {
  /** The files of the snapshots at the window's two ends. */
  before: string;
  after: string;
  /** A chain's file or directory. Its signatures are not checked here, so verify it first. */
  receipts: string;
  /** A Mapping Profile's file. */
  profile?: string;
  /** How far the gateway's clock may be from the database's, such as `5s`. */
  skew?: string;
}

/**
 * Asks whether every table that the database saw used between two snapshots has a receipt from
 * that time. It needs the package `libpg-query`.
 *
 * @throws {SelloError} If an input is missing or wrong, or the database lost count in the window.
 * @example
 * const { v1 } = await reconcile({ before: "0900.json", after: "1000.json", receipts: "chain.jsonl" });
 * for (const { query, uncoveredTables } of v1.unreconciled) console.log(uncoveredTables, query);
 */
export async function reconcile(options: ReconcileOptions): Promise<{ v1: ResultV1; v2: ResultV2 }> {
  const profile = options.profile === undefined ? undefined : await readProfile(options.profile);
  const declaredSkewMs = declaredSkew(options.skew, profile);
  const before = await readSnapshot(options.before);
  const after = await readSnapshot(options.after);
  const window = windowOf(before, after);

  const readSql = await loadSqlReader();
  const read = window.active.map((active) => ({
    ...active,
    statements: active.pattern.query ? readSql(active.pattern.query) : [],
  }));
  const catalog = createCatalog(
    window.servers,
    read.flatMap(({ statements }) =>
      statements.flatMap(({ relations, sources, calls }) => [...relations, ...sources, ...calls]),
    ),
  );
  const patterns = read.map(({ pattern, statements, ranElsewhere }): Attributed => {
    const found = { pattern, ...attribute(statements, catalog) };
    if (!ranElsewhere || (found.rule === "infra-query" && found.uses.length === 0)) return found;
    // Its tables only share their names with those that the receipts are of.
    return { ...found, uses: [], doubt: `it ran in another database than ${after.value.sello?.database}` };
  });

  const active = new Set(patterns.flatMap(({ uses }) => uses.flatMap(({ meanings }) => meanings)));
  const cover = await readCover(options.receipts, window, catalog, active);
  const clocks = { declaredSkewMs, windowMs: window.end - window.start };
  const classes = judge(patterns, cover, clocks);
  const v1 = resultV1([before.value, after.value], classes, cover, clocks, profile);

  const perReceipt = profile?.value.multiplicity?.maxStatementsPerReceipt;
  const exceeded = perReceipt === undefined ? undefined : overBound(patterns, classes, cover, perReceipt);
  const digests = { snapshots: { start: before.digest, end: after.digest }, receipts: cover.digest };
  return { v1, v2: resultV2(v1, digests, profile, exceeded) };
}
