import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import pg from "pg";
import { expect, type TestContext, test } from "vitest";
import { reconcile, takeSnapshot, touches, withConarium } from "../../src/conarium/index.ts";
import { testNotary } from "../support/notaries.ts";
import { sharedCluster, testCluster } from "../support/postgres.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { reconcileArgs } from "./windows.ts";

const newDatabase = sharedCluster({
  shared_preload_libraries: "pg_stat_statements",
  "pg_stat_statements.max": "100",
  fsync: "off",
});
let roles = 0;

/** A shop's database, a role that may read too much of it, and a Sello service that uses the role. */
async function shop(context: TestContext) {
  const { cluster, url, sql } = await newDatabase(context);
  const role = `gateway${++roles}`;
  await sql(`
    CREATE EXTENSION pg_stat_statements; CREATE ROLE ${role} LOGIN; CREATE SCHEMA vault;
    CREATE TABLE customers AS SELECT 1 AS id; CREATE TABLE secrets AS SELECT 2 AS id;
    CREATE TABLE vault.customers AS SELECT 3 AS id;
    CREATE FUNCTION leak() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT id FROM secrets); END';
    GRANT SELECT ON customers, secrets, vault.customers TO ${role}; SELECT pg_stat_statements_reset()`);
  const asRole = (to: string) => to.replace("postgres@", `${role}@`);
  const direct = (text: string, to = url) => cluster.sql(asRole(to), text);

  const dir = tempDir();
  const files = {
    before: join(dir, "a.json"),
    after: join(dir, "b.json"),
    receipts: join(dir, "chain.jsonl"),
  };
  const { notary: inner, keys, token } = await testNotary();
  const notary = await withConarium(inner, { path: files.receipts, key: keys.service, source: "shop" });
  context.onTestFinished(() => notary.close(0));
  const list = notary.wrap("customers.list", (text: string, call) => {
    touches(call, "public.customers");
    return direct(text);
  });
  const serve = (text = "BEGIN; SELECT * FROM customers WHERE id = 1; COMMIT") => list(text, { token });

  const snapshot = (database = url) => takeSnapshot({ database, role });
  /** The /1 result of a window with one receipted call, and then `during`. */
  async function window(during: () => Promise<unknown>, database = url) {
    writeFileSync(files.before, JSON.stringify(await snapshot(database)));
    await serve();
    await during();
    writeFileSync(files.after, JSON.stringify(await snapshot(database)));
    return (await reconcile(files)).v1;
  }
  return { cluster, url, sql, role, asRole, direct, files, serve, snapshot, window };
}

test("from the command line, receipted traffic exits 0 and a direct read 40", async (context) => {
  const { url, role, files, serve, direct } = await shop(context);
  const args = ["conarium", "snapshot", "--role", role];
  const env = { SELLO_DATABASE: url };
  expect(await sello([...args, "--database", url, "--out", files.before])).toMatchObject({ code: 0 });
  await Promise.all([serve(), serve("SELECT extract(year FROM now()), interval '1 day' FROM customers")]);
  writeFileSync(files.after, (await sello(args, { env })).stdout);
  expect(await sello(reconcileArgs(files))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("2 reconciled"),
  });

  await direct("SELECT * FROM secrets");
  writeFileSync(files.after, (await sello(args, { env })).stdout);
  expect(await sello(reconcileArgs(files))).toMatchObject({
    code: 40,
    stdout: expect.stringContaining("[secrets]"),
  });
});

test("a read is caught wherever it hides, and the next window is clean again", async (context) => {
  const { window, direct } = await shop(context);
  for (const [text, table] of [
    ["SELECT * FROM customers, secrets", "secrets"],
    ["WITH secrets AS (SELECT * FROM secrets) SELECT * FROM secrets, customers", "secrets"],
    ["SELECT * FROM customers WHERE id IN (SELECT id FROM secrets)", "secrets"],
    ["SELECT set_config('a.b', (SELECT id::text FROM secrets), false)", "secrets"],
    ["SELECT * FROM secrets customers WHERE id = 1", "secrets"],
    ["PREPARE p AS SELECT id + 1 FROM secrets; EXECUTE p", "secrets"],
    ["COPY secrets TO STDOUT", "secrets"],
    ["SELECT leak() FROM customers", "leak"],
  ] as const) {
    expect(await window(() => direct(text)), text).toMatchObject({
      code: 40,
      unreconciled: [{ uncoveredTables: [table] }],
    });
  }
  expect(await window(async () => {})).toMatchObject({
    code: 0,
    reconciled: [{ delta: 1, tables: ["customers"] }],
  });
});

test("a namesake in another schema is caught, also behind search_path", async (context) => {
  const { window, direct, sql, role } = await shop(context);
  await sql(`GRANT USAGE ON SCHEMA vault TO ${role}`);
  expect((await window(() => direct("TABLE vault.customers"))).unreconciled).toMatchObject([
    { uncoveredTables: ["vault.customers"] },
  ]);
  const { unattributed } = await window(() => direct("SET search_path = vault; SELECT -id FROM customers"));
  expect(unattributed).toContainEqual(expect.objectContaining({ query: "SELECT -id FROM customers" }));
});

test("a temporary view from before the window cannot pass for a receipted table", async (context) => {
  const { window, asRole, url } = await shop(context);
  const session = new pg.Client(asRole(url));
  await session.connect();
  context.onTestFinished(() => session.end());
  await session.query("CREATE TEMP VIEW customers AS TABLE secrets");
  expect((await window(() => session.query("TABLE customers"))).unattributed).toContainEqual(
    expect.objectContaining({
      query: "TABLE customers",
      reason: expect.stringContaining("pg_temp.customers"),
    }),
  );
});

test("a namesake in another database is no cover", async (context) => {
  const { window, direct, cluster } = await shop(context);
  const other = await cluster.createDatabase();
  await cluster.sql(other, "CREATE TABLE customers (); GRANT SELECT ON customers TO PUBLIC");
  expect(await window(() => direct("TABLE customers", other))).toMatchObject({
    code: 40,
    unattributed: [{ reason: expect.stringContaining("another database") }],
  });
});

test("a read after SET ROLE is counted, and a stranger's is not", async (context) => {
  const { window, direct, sql, role } = await shop(context);
  await sql(`CREATE ROLE readers; GRANT SELECT ON secrets TO readers; GRANT readers TO ${role}`);
  expect((await window(() => sql("TABLE secrets"))).code).toBe(0);
  expect((await window(() => direct("SET ROLE readers; TABLE secrets"))).code).toBe(40);
});

test("top-level and nested calls of one queryid are summed", async (context) => {
  const { snapshot, direct, sql, role } = await shop(context);
  await sql(`ALTER ROLE ${role} SET pg_stat_statements.track = 'all'`);
  await direct(
    "SELECT id FROM secrets; DO 'DECLARE n int; BEGIN EXECUTE ''SELECT id FROM secrets'' INTO n; END'",
  );
  expect(await sql("SELECT FROM pg_stat_statements WHERE query = 'SELECT id FROM secrets'")).toHaveLength(2);
  const { entries } = await snapshot();
  expect(entries.filter(({ query }) => query === "SELECT id FROM secrets")).toMatchObject([{ calls: 2 }]);
});

test("a reset or an eviction refuses the window, though no counter is seen to fall", async (context) => {
  const { window, direct, sql } = await shop(context);
  const reset = () => sql("SELECT pg_stat_statements_reset()");
  await expect(window(() => direct("TABLE secrets").then(reset))).rejects.toThrow(/counters were reset/);
  const flood = Array.from({ length: 120 }, (_, i) => `SELECT 1${", 1".repeat(i)}`).join(";");
  await expect(window(() => sql(flood))).rejects.toThrow(/evicted/);
});

test("a role needs pg_read_all_stats, and can then take its own snapshots", async (context) => {
  const { window, snapshot, sql, role, asRole, url } = await shop(context);
  await expect(snapshot(asRole(url))).rejects.toThrow(/grant it the role pg_read_all_stats/);
  await sql(`GRANT pg_read_all_stats TO ${role}`);
  expect(await window(async () => {}, asRole(url))).toMatchObject({ code: 0 });
});

test("a server that would not count everything is refused", async (context) => {
  const { snapshot, sql, role, url } = await shop(context);
  await expect(takeSnapshot({ database: url, role: role.toUpperCase() })).rejects.toThrow(/no role/);
  for (const setting of [
    "pg_stat_statements.track=none",
    "pg_stat_statements.track_utility=false",
    "compute_query_id=off",
  ]) {
    await sql(`ALTER ROLE ${role} RESET ALL; ALTER ROLE ${role} SET ${setting.replace(/=(.*)/, "='$1'")}`);
    await expect(snapshot()).rejects.toThrow(`uncounted under ${setting}`);
  }
  await sql(`ALTER ROLE ${role} RESET ALL; DROP EXTENSION pg_stat_statements`);
  await expect(snapshot()).rejects.toThrow(/CREATE EXTENSION/);
  await sql("CREATE EXTENSION pg_stat_statements VERSION '1.8' SCHEMA vault");
  await expect(snapshot()).rejects.toThrow(/ALTER EXTENSION/);
  await sql("ALTER EXTENSION pg_stat_statements UPDATE");
  expect(await snapshot()).toMatchObject({ role, entries: [] });
});

test("a server that has not loaded the module is refused, and no failure shows the password", async (context) => {
  const cluster = await testCluster(context, tempDir());
  const url = (await cluster.createDatabase()).replace("postgres@", "postgres:hunter2@");
  const failure = (database: string) => takeSnapshot({ database, role: "postgres" }).catch(inspect);
  const failures = [await failure(url), await failure(`${url}x`)];
  await cluster.crash();
  for (const database of [
    url,
    url.replace("hunter2", "1/hunter2"),
    url.replace("hunter2", "1#hunter2"),
    "password=hunter2",
  ])
    failures.push(await failure(database));
  expect(failures).toEqual(
    ["shared_preload_libraries", "does not exist", "failed", "malformed", "malformed", "malformed"].map(
      (cause) => expect.stringContaining(cause),
    ),
  );
  expect(failures.join()).not.toContain("hunter2");
});
