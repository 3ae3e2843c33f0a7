import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, onTestFinished, type TestContext } from "vitest";
import { type Cluster, NO_POSTGRES, postgresPrograms, startCluster } from "../../bench/postgres-cluster.ts";

/** A server that, left to itself, acknowledges commits up to ten seconds before it writes them. */
const CARELESS = {
  synchronous_commit: "off",
  wal_writer_delay: "10s",
  max_wal_size: "48MB",
  min_wal_size: "32MB",
};

function requirePostgres(context: TestContext) {
  if (!postgresPrograms()) context.skip(NO_POSTGRES);
}

/** A cluster in the folder, until the current test ends. Skips the test where PostgreSQL is absent. */
export async function testCluster(context: TestContext, folder: string) {
  requirePostgres(context);
  const cluster = await startCluster(folder, CARELESS);
  onTestFinished(() => cluster.crash());
  return cluster;
}

/** One cluster for a test file, started on first use. Each call of the result makes a new database in it. */
export function sharedCluster(settings: Record<string, string> = {}) {
  let folder: string | undefined;
  let starting: Promise<Cluster> | undefined;
  afterAll(async () => {
    await (await starting)?.crash();
    if (folder) rmSync(folder, { recursive: true });
  });
  return async (context: TestContext) => {
    requirePostgres(context);
    folder ??= mkdtempSync(join(tmpdir(), "sello-test-"));
    starting ??= startCluster(folder, { ...CARELESS, ...settings });
    const cluster = await starting;
    const url = await cluster.createDatabase();
    return { cluster, url, sql: (text: string) => cluster.sql(url, text) };
  };
}
