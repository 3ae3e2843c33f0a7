import type { Catalog, TableId } from "./catalog.ts";
import type { Name, Statement } from "./sql.ts";

/** A table, view or function of the database's own that a pattern uses. */
export interface Use {
  name: Name;
  meanings: TableId[];
}

export interface Attribution {
  uses: Use[];
  /** Why `uses` may not be all that it touched. */
  doubt?: string;
  /** The exclusion rule that it falls under if it uses nothing, and there is no doubt. */
  rule: "infra-query" | "infra-schema";
}

/** Built-in functions that make rows of their arguments alone. Any other after FROM counts as a table. */
const ROW_MAKER =
  /^(unnest|generate_(series|subscripts)|string_to_table|regexp_(matches|split_to_table)|jsonb?_(each(_text)?|array_elements(_text)?|object_keys|(to|populate)_record(set)?|path_query))$/;

/** What a pattern touched. `statements` is empty if the server has discarded its text. */
export function attribute(statements: Statement[], catalog: Catalog): Attribution {
  const uses = new Map<string, Use>();
  let doubt = statements.length === 0 ? "it has no text" : undefined;
  for (const { relations, sources, calls, housekeeping, opaque } of statements) {
    const isRowMaker = (name: Name): boolean => ROW_MAKER.test(name.name) && !catalog.isRoutine(name);
    const named = [
      ...relations,
      ...sources.filter((name) => !isRowMaker(name)),
      ...calls.filter(catalog.isRoutine),
    ];
    doubt ??= opaque ?? (named.length === 0 && !housekeeping ? "it names no table" : undefined);
    for (const name of named.filter((name) => !catalog.isSystem(name))) {
      const key = JSON.stringify(name);
      if (!uses.has(key)) uses.set(key, { name, meanings: catalog.meanings(name) });
    }
  }
  const rule = statements.every(({ housekeeping }) => housekeeping) ? "infra-query" : "infra-schema";
  return { uses: [...uses.values()], doubt, rule };
}
