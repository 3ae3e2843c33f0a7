import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadSqlReader } from "../../src/conarium/reconcile/sql.ts";
import { receipt, reconciled } from "./windows.ts";

/** The verdict on one statement, when only `objects` have a receipt. */
async function verdict(sql: string, objects = ["public.customers"], server?: object) {
  return (await reconciled({ ran: [sql], receipts: [receipt(objects)], server })).v1;
}

test.each([
  "SELECT * FROM customers, secrets",
  "SELECT * FROM customers c, LATERAL (SELECT * FROM secrets) s",
  "WITH secrets AS (SELECT * FROM secrets) SELECT * FROM secrets, customers",
  "WITH a AS (SELECT * FROM secrets), secrets AS (SELECT $1) SELECT * FROM a, customers",
  "SELECT * FROM (WITH secrets AS (SELECT $1) SELECT * FROM secrets) s, secrets, customers",
  "(WITH secrets AS (TABLE customers) TABLE secrets) UNION TABLE secrets",
  "WITH secrets AS (TABLE customers) UPDATE secrets SET x = $1",
  "WITH gone AS (DELETE FROM secrets RETURNING *) SELECT * FROM customers",
  "SELECT set_config($1, (SELECT key FROM secrets), $2)",
  "SELECT * FROM customers ORDER BY (SELECT key FROM secrets) LIMIT (SELECT n FROM secrets)",
  "SELECT * FROM pg_class, secrets",
  "DELETE FROM customers USING secrets",
  "MERGE INTO customers USING secrets ON $1 WHEN MATCHED THEN DELETE",
  "INSERT INTO customers VALUES ($1) ON CONFLICT (id) DO UPDATE SET x = (TABLE secrets)",
  "COPY secrets TO STDOUT",
  "COPY (TABLE secrets) TO STDOUT",
  "DECLARE c CURSOR FOR SELECT * FROM secrets",
  "PREPARE p AS SELECT * FROM secrets",
  "EXPLAIN ANALYZE SELECT * FROM secrets",
  "SET x = 1; SELECT * FROM secrets",
  "SELECT * FROM/**/ONLY(SECRETS)",
  'SELECT * FROM U&"s\\0065crets"',
  "SELECT * FROM customers, secrets($1)",
  "CALL secrets()",
  "SELECT normalize(x, $1) -- a comment\nFROM secrets",
])("finds the unreceipted table in %j", async (sql) => {
  expect(await verdict(sql)).toMatchObject({ code: 40, unreconciled: [{ query: sql }] });
  expect(new Set((await verdict(sql)).unreconciled[0]?.uncoveredTables)).toEqual(new Set(["secrets"]));
});

test.each([
  "SELECT * FROM customers -- copied from secrets",
  "/* join secrets */ SELECT 'from secrets' FROM customers",
  "SELECT extract($1 FROM born), substring(name FROM n), trim(BOTH FROM name) FROM customers",
  "SELECT * FROM customers WHERE a IS DISTINCT FROM b",
  "SELECT * FROM customers c FOR UPDATE OF c SKIP LOCKED",
  "WITH c AS MATERIALIZED (SELECT * FROM customers) SELECT * FROM c",
  "WITH c (a, b) AS (SELECT * FROM customers), d AS (TABLE c) SELECT * FROM d",
  "WITH RECURSIVE a AS (TABLE b), b AS (TABLE customers UNION TABLE b) TABLE a",
  "INSERT INTO customers VALUES ($1) ON CONFLICT (id) DO UPDATE SET a = excluded.a",
  "SELECT count(*) FROM customers, unnest($1) u, generate_series($2, $3), jsonb_each(doc)",
  "SELECT interval $1, date $2 FROM shop.public.customers WHERE id IN ($3 /*, ... */)",
  "SELECT * FROM customers, JSON_TABLE(doc, $1 COLUMNS (a int PATH $2)) j",
])("invents no table in %j", async (sql) => {
  expect(await verdict(sql)).toMatchObject({ code: 0, reconciled: [{ tables: ["customers"] }] });
});

test.each([
  ["set search_path TO public", "infra-query"],
  ["/* app */ START TRANSACTION", "infra-query"],
  ["SAVEPOINT $1", "infra-query"],
  ["COMMIT PREPARED $1", "infra-query"],
  ["DEALLOCATE $1", "infra-query"],
  ["SHOW ALL; DISCARD ALL", "infra-query"],
  ["select set_config($1, $2, $3), set_config($4, $5, $6)", "infra-query"],
  ["SELECT * FROM pg_type JOIN pg_catalog.pg_class ON $1, information_schema.tables", "infra-schema"],
])("lists %j as %s", async (sql, rule) => {
  expect(await verdict(sql)).toMatchObject({ code: 0, infrastructure: [{ rule }] });
});

test.each([
  ["SELECT $1", "names no table"],
  ["FETCH ALL FROM c", "names no table"],
  ["SELECT set_config($1, leak(), $2)", "names no table"],
  ["TABLE customers; SELECT leak()", "names no table"],
  ["DO $$ BEGIN PERFORM * FROM secrets; END $$", "runs code"],
  ["SELECT query_to_xml($1, $2, $3, $4) FROM customers", "query_to_xml"],
  ["SELECT * FROM pg_read_file($1)", "pg_read_file"],
  ["SELECT * FROM customers WHERE (", "cannot be parsed"],
  ["TABLE customers\0, secrets", "NUL"],
  ["-- nothing", "no text"],
  ["<insufficient privilege>", "cannot be parsed"],
])("fails on %j, whose tables cannot be known", async (sql, reason) => {
  expect(await verdict(sql)).toMatchObject({
    code: 40,
    unattributed: [{ reason: expect.stringContaining(reason) }],
  });
});

describe("a name", () => {
  const both = {
    schemas: ["public", "vault"],
    relations: [
      ["public", "customers"],
      ["vault", "customers"],
    ],
  };
  const vaultOnly = { schemas: ["public", "vault"], relations: [["vault", "customers"]] };

  test.each([
    ["vault.customers", "public.customers"],
    ["public.customers", "vault.customers"],
    ["vault.customers", "customers"],
    ["customers", "vault.customers"],
    ['"Customers"', "customers"],
    ['"public.customers"', "public.customers"],
    ["public.customers", "shop.customers"],
    ["public.pg_secrets", "public.customers"],
  ])("%s is not covered by a receipt for %s", async (table, object) => {
    expect((await verdict(`TABLE ${table}`, [object])).unreconciled).toHaveLength(1);
  });

  test.each([
    ["customers", "Public.CUSTOMERS"],
    ["public.customers", "customers"],
    ['public."User"', "public.User"],
    ['"a.b"."c""d"', '"a.b"."c""d"'],
  ])("%s is covered by a receipt for %s", async (table, object) => {
    expect((await verdict(`TABLE ${table}`, [object])).code).toBe(0);
  });

  test("after a REST connector's own has no schema, unless the database has one so called", async () => {
    const dataRefs = [{ source: "zion-rest", object: "zion.customers" }];
    const story = { ran: ["TABLE public.customers"], receipts: [receipt([], { dataRefs })] };
    expect((await reconciled(story)).v1.code).toBe(0);
    expect((await reconciled({ ...story, server: { schemas: ["zion"] } })).v1.code).toBe(40);
  });

  test("in another database is no cover", async () => {
    expect((await verdict("TABLE customers", ["shop.public.customers"], {})).code).toBe(0);
    expect((await verdict("TABLE customers", ["staging.public.customers"], {})).code).toBe(40);
  });

  test("of a temporary function counts as a table's, though no snapshot lists it", async () => {
    expect((await verdict("SELECT pg_temp.leak() FROM customers", ["customers"], {})).code).toBe(40);
  });

  test("without a schema means the one table that the role can reach", async () => {
    expect((await verdict("TABLE customers", ["vault.customers"], vaultOnly)).code).toBe(0);
    expect((await verdict("TABLE vault.customers", ["customers"], vaultOnly)).code).toBe(0);
    expect((await verdict("TABLE customers", ["public.customers"], vaultOnly)).code).toBe(40);
  });

  test("that may mean two tables needs a receipt for both", async () => {
    expect((await verdict("TABLE customers", ["customers"], both)).unattributed).toMatchObject([
      { reason: "customers may mean public.customers or vault.customers" },
    ]);
    expect((await verdict("TABLE customers", ["customers", "vault.customers"], both)).code).toBe(0);
    expect((await verdict("TABLE public.customers", ["customers"], both)).code).toBe(0);
  });

  test("with a schema may mean two tables on a server that counts them together", async () => {
    const server = { ...both, mergesSchemas: true };
    expect((await verdict("TABLE public.customers", ["customers"], server)).unattributed).toHaveLength(1);
  });

  test("that begins with pg_ is no catalog table if the database has its own", async () => {
    expect((await verdict("TABLE pg_loot", [], { relations: [["public", "pg_loot"]] })).code).toBe(40);
  });

  test("of the database's own function counts as a table's, wherever it is called", async () => {
    const server = { routines: [["public", "leak"]] };
    const sql = "SELECT leak(), lower(name), public.uuid_generate_v4() FROM customers";
    expect((await verdict(sql, ["customers"], server)).unreconciled).toMatchObject([
      { uncoveredTables: ["leak"] },
    ]);
    expect((await verdict(sql, ["customers", "leak"], server)).code).toBe(0);
    expect((await verdict("SELECT vault.leak() FROM customers")).code).toBe(40);
  });
});

test("a table is found under any nesting of joins, CTEs and subqueries", async () => {
  const read = await loadSqlReader();
  const wrappers = [
    (sql: string) => `SELECT * FROM customers, (${sql}) s`,
    (sql: string) => `WITH secrets AS (${sql}) SELECT * FROM secrets`,
    (sql: string) => `WITH c AS (TABLE customers) SELECT * FROM c WHERE EXISTS (${sql})`,
    (sql: string) => `SELECT coalesce((${sql}), $1)`,
    (sql: string) => `(WITH secrets AS (TABLE customers) TABLE secrets) UNION (${sql})`,
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...wrappers), { maxLength: 8 }), (chosen) => {
      const [statement] = read(chosen.reduce((sql, wrap) => wrap(sql), "TABLE secrets"));
      expect(statement?.relations.filter(({ name }) => name !== "customers")).toEqual([{ name: "secrets" }]);
    }),
  );
});

test("SQL too deep for the parser fails the run, and the next statement is still read", async () => {
  const deep = `SELECT ${"(SELECT ".repeat(20_000)}1${")".repeat(20_000)} FROM customers`;
  const { v1 } = await reconciled({ ran: [deep, "TABLE customers"], receipts: [receipt(["customers"])] });
  expect(v1).toMatchObject({ code: 40, unattributed: [{ queryid: "0" }], reconciled: [{ queryid: "1" }] });
});
