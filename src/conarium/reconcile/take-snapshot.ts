import { SelloError } from "../../error.ts";
import { connected } from "./connect.ts";
import { type Entry, SERVER_FORMAT, type Server, SNAPSHOT_VERSION, type Snapshot } from "./snapshot.ts";
import { CATALOG, counters, losses, SETUP, type Setup } from "./snapshot-sql.ts";

export interface SnapshotOptions {
  /** The URL of the role's database, for a user with pg_read_all_stats. By default, the PG variables. */
  database?: string;
  /** The role that only the gateway uses. */
  role: string;
  /** Accepts PostgreSQL 18 and later, where a read can hide under the alias of a receipted table. */
  trustAliases?: boolean;
}

type Row = Pick<Entry, "queryid" | "query" | "calls"> & {
  callsElsewhere: number | null;
  since: string | null;
};

/** The first with pg_stat_statements_info, without which a reset or an eviction can go unseen. */
const OLDEST_MAJOR = 14;
/** From here a queryid depends on what a statement calls its tables, and not on which they are. */
const ALIAS_MAJOR = 18;
/** Settings under which statements go uncounted, in every spelling. Without `track_utility`, COPY does. */
const BLINDING =
  /^(pg_stat_statements\.track=none|(pg_stat_statements\.track_utility|compute_query_id)=(off?|f\w*|no?|0))$/i;

/**
 * Reads a role's counters from pg_stat_statements, and refuses a server that would not count all
 * that the role does. It needs the package `pg`.
 *
 * @example
 * const snapshot = await takeSnapshot({ database: process.env.AUDIT_URL, role: "gateway" });
 * await writeFile("0900.json", JSON.stringify(snapshot));
 */
export function takeSnapshot(options: SnapshotOptions): Promise<Snapshot> {
  const { role } = options;
  return connected(options.database, async (query) => {
    const row = async <Found extends object>(text: string, values?: unknown[]): Promise<Found> =>
      (await query<Found>(text, values))[0] as Found;
    // With any other path, a function that the watched role made could run as this user.
    await query(
      "BEGIN READ ONLY; SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL TIME ZONE UTC; SET LOCAL DateStyle = ISO",
    );
    const setup = await row<Setup>(SETUP, [role]);
    const problem = problemOf(setup, options);
    if (problem) throw new SelloError("statistics-unusable", problem);
    const schema = setup.schema as string;
    const catalog = await row<Pick<Server, "schemas" | "relations" | "routines">>(CATALOG, [role]);

    const lost = await row<Pick<Server, "resetAt" | "evictions">>(losses(schema));
    const { ts, entries } = await row<{ ts: Date; entries: Row[] }>(counters(schema), [role]);
    // A loss while the counters were read would belong to neither this window nor the next.
    if (JSON.stringify(await row(losses(schema))) !== JSON.stringify(lost))
      throw new SelloError(
        "statistics-unusable",
        "the counters were reset or evicted as they were read; try again",
      );
    await query("COMMIT");

    const { database, major } = setup;
    return {
      v: SNAPSHOT_VERSION,
      ts: ts.toISOString(),
      role,
      source: "pg_stat_statements",
      entries: entries.map(({ callsElsewhere, since, ...entry }) => ({
        ...entry,
        callsElsewhere: callsElsewhere ?? undefined,
        since: since ?? undefined,
      })),
      sello: { format: SERVER_FORMAT, database, ...lost, mergesSchemas: major >= ALIAS_MAJOR, ...catalog },
    };
  });
}

function problemOf(setup: Setup, { role, trustAliases }: SnapshotOptions): string | undefined {
  const { database, user, major } = setup;
  const blinding = setup.settings.find((setting) => BLINDING.test(setting));
  if (major < OLDEST_MAJOR)
    return `PostgreSQL ${major} does not say when it loses count; a snapshot needs ${OLDEST_MAJOR} or later`;
  if (!setup.roleExists)
    return `there is no role ${JSON.stringify(role)}; check its spelling and letter case`;
  if (!setup.loaded)
    return "the server has not loaded pg_stat_statements; add it to shared_preload_libraries, and restart";
  if (setup.schema === null)
    return `the database ${database} lacks the extension; run CREATE EXTENSION pg_stat_statements in it`;
  if (!setup.hasInfo)
    return `the extension in ${database} is too old; run ALTER EXTENSION pg_stat_statements UPDATE`;
  if (!setup.seesAll)
    return `${user} cannot see other roles' statements; grant it the role pg_read_all_stats`;
  if (blinding)
    return `statements go uncounted under ${blinding}; reset that for the server, the database and the role`;
  if (major >= ALIAS_MAJOR && !trustAliases)
    return `PostgreSQL ${major} can count "FROM secrets customers" as "FROM customers", so a deliberate read can hide; to check for all others, pass --trust-aliases`;
  return undefined;
}
