import type { Server } from "./snapshot.ts";
import type { Name } from "./sql.ts";

/** A schema and a name in one string, so that equal tables compare equal. */
export type TableId = string;

/** Tells which table a name means. With another tool's snapshots it knows only what their statements spell. */
export interface Catalog {
  isSystem(name: Name): boolean;
  /** Whether a function that is called outside FROM is the database's own, and so may read any table. */
  isRoutine(name: Name): boolean;
  /** Every table that a statement may have meant. A session's search_path is recorded nowhere. */
  meanings(name: Name): TableId[];
  /** The one table that a receipt's object stands for. `source` is the connector that it names. */
  tableOf(object: string, source: string | undefined): TableId;
}

const DEFAULT_SCHEMA = "public";
const SYSTEM_SCHEMAS = ["pg_catalog", "information_schema"];
const STATISTICS_VIEW = /^pg_stat_statements(_info)?$/;
const NAME_PART = /"((?:[^"]|"")*)"|[^."]+/g;

export function createCatalog(servers: Server[], spelt: Name[]): Catalog {
  const listed = servers.flatMap(({ relations, routines }) => [...relations, ...routines]);
  const homes = schemasByName(listed);
  const routines = schemasByName(servers.flatMap((server) => server.routines));
  const schemas = new Set([
    DEFAULT_SCHEMA,
    ...servers.flatMap((server) => server.schemas),
    ...spelt.flatMap(({ schema }) => schema ?? []),
  ]);
  const databases = new Set(servers.map(({ database }) => database));
  const names = new Set([...homes.keys(), ...spelt.map(({ name }) => name)]);
  const mergesSchemas = servers.some((server) => server.mergesSchemas);
  const lists = (index: typeof homes, { schema, name }: Name): boolean =>
    schema === undefined ? index.has(name) : index.get(name)?.has(schema) === true;

  return {
    isSystem(given) {
      const { schema, name } = given;
      if (lists(homes, given)) return false;
      if (schema === undefined) return name.startsWith("pg_");
      return SYSTEM_SCHEMAS.includes(schema) || STATISTICS_VIEW.test(name);
    },
    isRoutine(given) {
      // A session's temporary functions are in no snapshot, and can be called only with their schema.
      if (servers.length > 0) return lists(routines, given) || given.schema?.startsWith("pg_temp") === true;
      return given.schema !== undefined && !SYSTEM_SCHEMAS.includes(given.schema);
    },
    meanings({ schema, name }) {
      if (schema !== undefined && !mergesSchemas) return [tableId(schema, name)];
      const possible = new Set(homes.get(name));
      if (schema !== undefined || possible.size === 0) possible.add(schema ?? DEFAULT_SCHEMA);
      return [...possible].map((home) => tableId(home, name));
    },
    tableOf(object, source) {
      const parts = [...object.matchAll(NAME_PART)];
      const name = identifier(parts.at(-1), names) ?? "";
      const prefix = identifier(parts.at(-2), schemas);
      const database = identifier(parts.at(-3), databases);
      // With three parts, this is the id of no table here.
      if (database !== undefined && databases.size > 0 && !databases.has(database))
        return `${database}.${tableId(prefix ?? "", name)}`;
      if (prefix !== undefined && (schemas.has(prefix) || !namesConnector(prefix, source)))
        return tableId(prefix, name);
      const [only = DEFAULT_SCHEMA, another] = homes.get(name) ?? [];
      return tableId(another === undefined ? only : DEFAULT_SCHEMA, name);
    },
  };
}

/** As written in a statement, less its quotes. */
export function spelling({ schema, name }: Name): string {
  return schema === undefined ? name : `${schema}.${name}`;
}

/** Without its schema, as the /1 result lists what is covered. */
export function bareName(table: TableId): string {
  return [...table.matchAll(NAME_PART)].at(-1)?.[0] ?? "";
}

function tableId(schema: string, name: string): TableId {
  const quoted = (part: string): string => (/[."]/.test(part) ? `"${part.replaceAll('"', '""')}"` : part);
  return `${quoted(schema)}.${quoted(name)}`;
}

/** A receipt is not SQL, so `User` is the table "User" where there is one, and otherwise `user`. */
function identifier(part: RegExpExecArray | undefined, known: Set<string>): string | undefined {
  if (!part) return undefined;
  if (part[1] !== undefined) return part[1].replaceAll('""', '"');
  const text = part[0].trim();
  return known.has(text) ? text : text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/**
 * Conarium's REST connector `zion-rest` calls its tables `zion.customers`, though there is no such schema.
 * No other name counts: sources are often named after a real schema, which another tool's snapshot does not list.
 */
function namesConnector(prefix: string, source: string | undefined): boolean {
  return source?.toLowerCase() === `${prefix}-rest`;
}

function schemasByName(pairs: [string, string][]): Map<string, Set<string>> {
  const index = new Map<string, Set<string>>();
  for (const [schema, name] of pairs) index.set(name, (index.get(name) ?? new Set<string>()).add(schema));
  return index;
}
