// Each of these names a catalog table, so that a role that takes its own snapshots reconciles clean.

/** The role $1, and all that it can become: after SET ROLE its statements are counted under the other. */
const ROLES = `
  WITH RECURSIVE roles (oid) AS (
    SELECT oid FROM pg_roles WHERE rolname = $1
    UNION SELECT roleid FROM pg_auth_members JOIN roles ON member = roles.oid)`;

export interface Setup {
  database: string;
  user: string;
  major: number;
  roleExists: boolean;
  seesAll: boolean;
  /** The extension's, ready quoted. */
  schema: string | null;
  hasInfo: boolean;
  loaded: boolean;
  /** As `name=value`: this session's, and those that a session of the role may start with. */
  settings: string[];
}

/** Whether the server counts all that the role does, and shows it to this user. */
export const SETUP = `${ROLES}
  SELECT current_database() AS database, current_user AS "user",
    current_setting('server_version_num')::int / 10000 AS major,
    EXISTS (TABLE roles) AS "roleExists",
    pg_has_role('pg_read_all_stats', 'USAGE') AS "seesAll",
    (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_stat_statements') AS schema,
    EXISTS (SELECT FROM pg_class WHERE relname = 'pg_stat_statements_info') AS "hasInfo",
    EXISTS (SELECT FROM pg_settings WHERE name = 'pg_stat_statements.max') AS loaded,
    ARRAY(
      SELECT name || '=' || setting FROM pg_settings
      UNION SELECT unnest(setconfig) FROM pg_db_role_setting WHERE setrole = 0 OR setrole IN (TABLE roles)
    ) AS settings`;

/** A queryid has a row for each database and role, and for top-level and nested calls. */
export const counters = (schema: string): string => `${ROLES},
  entries AS (
    SELECT queryid::text, min(query) AS query, sum(calls) AS calls,
      sum(calls) FILTER (WHERE dbid <> (SELECT oid FROM pg_database WHERE datname = current_database()))
        AS "callsElsewhere",
      min((to_jsonb(s) ->> 'stats_since')::timestamptz) AS since
    FROM ${schema}.pg_stat_statements s WHERE userid IN (TABLE roles) GROUP BY queryid)
  SELECT statement_timestamp() AS ts, (SELECT coalesce(json_agg(entries ORDER BY queryid), '[]') FROM entries) AS entries`;

export const losses = (schema: string): string =>
  `SELECT to_json(stats_reset) AS "resetAt", dealloc::float8 AS evictions FROM ${schema}.pg_stat_statements_info`;

/** A temporary table hides its namesake. Functions in C, and those of extensions, are taken to be like PostgreSQL's own. */
export const CATALOG = `${ROLES},
  spaces AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'),
  usable AS (SELECT spaces.*, roles.oid AS who FROM spaces, roles WHERE has_schema_privilege(roles.oid, spaces.oid, 'USAGE'))
  SELECT ARRAY(SELECT nspname::text FROM spaces ORDER BY 1) AS schemas,
    ARRAY(
      SELECT DISTINCT ARRAY[nspname, relname]::text[] FROM pg_class c JOIN usable ON usable.oid = relnamespace
      WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relname NOT IN ('pg_stat_statements', 'pg_stat_statements_info')
        AND (has_any_column_privilege(who, c.oid, 'SELECT, INSERT, UPDATE') OR has_table_privilege(who, c.oid, 'DELETE, TRUNCATE'))
      UNION SELECT ARRAY['pg_temp', relname]::text[] FROM pg_class
      WHERE relpersistence = 't' AND relkind <> 'i' AND relowner IN (TABLE roles)
      ORDER BY 1) AS relations,
    ARRAY(
      SELECT DISTINCT ARRAY[nspname, proname]::text[] FROM pg_proc p JOIN usable ON usable.oid = pronamespace
      WHERE prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
        AND has_function_privilege(who, p.oid, 'EXECUTE')
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
      ORDER BY 1) AS routines`;
