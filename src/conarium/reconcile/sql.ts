import type { FuncCall, Node, RangeVar, WithClause } from "libpg-query";
import { messageOf, SelloError } from "../../error.ts";
import { hasErrorCode } from "../../io/files.ts";

/** A name as PostgreSQL reads it: in lower case, unless it was quoted. */
export interface Name {
  schema?: string;
  name: string;
}

/** What one statement's text shows. */
export interface Statement {
  /** Tables and views, without the names of its own CTEs. */
  relations: Name[];
  /** Functions after FROM, and procedures. */
  sources: Name[];
  /** Every other function that it calls. */
  calls: Name[];
  /** It only manages the session or the transaction. */
  housekeeping: boolean;
  /** Why it may reach tables that its text does not name. */
  opaque?: string;
}

/** The CTEs in sight: the first `visible` of one WITH clause, and those around it. */
interface Scope {
  positions: Map<string | undefined, number>;
  visible: number;
  outer: Scope | undefined;
}

type Parser = typeof import("libpg-query");
type Visit = [node: unknown, scope: Scope | undefined];

const HOUSEKEEPING = [
  "VariableSetStmt",
  "VariableShowStmt",
  "ConstraintsSetStmt",
  "TransactionStmt",
  "DeallocateStmt",
  "DiscardStmt",
];
const SETTINGS = ["set_config", "current_setting"];
/** Functions that take a query, a table or a file as a value, which pg_stat_statements blanks out. */
const OPAQUE =
  /^((query|cursor|table|schema|database)_to_xml|dblink|crosstab|pg_logical_slot_)|^(ts_stat|ts_rewrite|pg_read_file|pg_read_binary_file|lo_get|loread|lo_export|lo_import|get_raw_page)$/;
/**
 * pg_stat_statements writes `$1` even where the grammar wants a string, a savepoint's name or a
 * Unicode normal form. `nfc` passes for both of the last two.
 */
const STAND_INS = ["''", "nfc"];

/** Loads PostgreSQL's own parser. The function that it gives never throws: bad text is `opaque`. */
export async function loadSqlReader(): Promise<(sql: string) => Statement[]> {
  const parser = await import("libpg-query").catch((cause) => {
    if (!hasErrorCode(cause, "ERR_MODULE_NOT_FOUND")) throw cause;
    throw new SelloError(
      "libpg-query-missing",
      `reconciling needs PostgreSQL's parser, the package "libpg-query"; run "npm install libpg-query"`,
    );
  });
  await parser.loadModule();
  return (sql) => {
    try {
      return parse(parser, sql).map(read);
    } catch (thrown) {
      const opaque = `it cannot be parsed: ${messageOf(thrown).slice(0, 200)}`;
      return [{ relations: [], sources: [], calls: [], housekeeping: false, opaque }];
    }
  };
}

function parse({ parseSync, scanSync }: Parser, sql: string): Node[] {
  // The parser would stop there, and miss the rest.
  if (sql.includes("\0")) throw new Error("it holds a NUL character");
  const statementsOf = (text: string): Node[] =>
    parseSync(text).stmts?.flatMap(({ stmt }) => stmt ?? []) ?? [];
  try {
    return statementsOf(sql);
  } catch (thrown) {
    const tokens = scanSync(sql)
      .tokens.map(({ text }) => text)
      .filter((text) => !text.startsWith("--"));
    for (const standIn of STAND_INS) {
      try {
        return statementsOf(tokens.map((text) => (/^\$\d+$/.test(text) ? standIn : text)).join(" "));
      } catch {
        // The first complaint is the one about the real text.
      }
    }
    throw thrown;
  }
}

/** Visits every node, so a table is found in whatever clause it stands. A stack, since trees can be deep. */
function read(root: Node): Statement {
  const found: Statement = { relations: [], sources: [], calls: [], housekeeping: false };
  const sources = new Set<FuncCall>();
  const stack: Visit[] = [[root, undefined]];
  for (let visit = stack.pop(); visit; visit = stack.pop()) {
    const node = visit[0] as Record<string, unknown>;
    const inner: Visit[] = [];
    const scope = node.withClause ? enter(node.withClause, visit[1], inner) : visit[1];
    // The target of INSERT, UPDATE, COPY and the like has no wrapper, and is never a CTE.
    if ("relname" in node) found.relations.push(relationName(node));
    for (const key in node) {
      const child = node[key];
      if (typeof child !== "object" || child === null) continue;
      // FOR UPDATE OF lists aliases.
      if (key === "withClause" || key === "lockedRels") continue;
      if (key === "RangeVar" && isCte(child, scope)) continue;
      if (key === "DoStmt" || key === "ExecuteStmt")
        found.opaque = "it runs code that its text does not show";
      if (key === "RangeFunction") for (const call of callsAfterFrom(child)) sources.add(call);
      if (key === "FuncCall" || key === "funccall") {
        const name = functionName(child);
        if (OPAQUE.test(name.name)) found.opaque = `${name.name}() reads whatever its arguments name`;
        (key === "funccall" || sources.has(child) ? found.sources : found.calls).push(name);
      }
      inner.push([child, scope]);
    }
    for (const next of inner.reverse()) stack.push(next);
  }
  found.housekeeping =
    "SelectStmt" in root ? onlySets(found.calls) : HOUSEKEEPING.some((kind) => kind in root);
  return found;
}

/** Without RECURSIVE a CTE sees only those before it, so its own name in its body is the table. */
function enter({ ctes = [], recursive }: WithClause, outer: Scope | undefined, visits: Visit[]): Scope {
  const positions: Scope["positions"] = new Map();
  for (const [position, cte] of ctes.entries()) {
    if ("CommonTableExpr" in cte) positions.set(cte.CommonTableExpr.ctename, position);
    visits.push([cte, { positions, visible: recursive ? ctes.length : position, outer }]);
  }
  return { positions, visible: ctes.length, outer };
}

function isCte({ schemaname, relname }: RangeVar, innermost: Scope | undefined): boolean {
  if (schemaname !== undefined) return false;
  for (let scope = innermost; scope; scope = scope.outer)
    if ((scope.positions.get(relname) ?? Infinity) < scope.visible) return true;
  return false;
}

function callsAfterFrom({ functions = [] }: { functions?: Node[] }): FuncCall[] {
  return functions
    .flatMap((entry) => ("List" in entry ? (entry.List.items ?? []) : []))
    .flatMap((item) => ("FuncCall" in item ? item.FuncCall : []));
}

function onlySets(calls: Name[]): boolean {
  return calls[0]?.name === "set_config" && calls.every(({ name }) => SETTINGS.includes(name));
}

function relationName({ schemaname, relname = "" }: RangeVar): Name {
  return { schema: schemaname, name: relname };
}

function functionName({ funcname = [] }: FuncCall): Name {
  const parts = funcname.map((part) => ("String" in part ? part.String.sval : undefined));
  return { schema: parts.at(-2), name: parts.at(-1) ?? "" };
}
