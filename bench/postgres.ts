// Witnessed batch appends on PostgreSQL, with every signature checked, and what an entry takes on disk.
import { statSync } from "node:fs";
import { join } from "node:path";
import { BATCH, ENVELOPE_BYTES, signedBatches } from "./log-envelopes.ts";
import { witnessedRate } from "./log-load.ts";
import { withRegistry, withWitnesses } from "./log-processes.ts";
import { startCluster } from "./postgres-cluster.ts";
import type { Row } from "./row.ts";

const BATCHES = 48;
const WARM_UP_BATCHES = 12;

function appendRate(dir: string, store: string, processes: number, batches: Uint8Array[]): Promise<number> {
  return withWitnesses(dir, async ({ log, startLog }) => {
    const urls = await Promise.all(
      Array.from({ length: processes }, async () => (await startLog(store)).url),
    );
    await witnessedRate(urls, log, "batch", batches.slice(0, WARM_UP_BATCHES));
    return witnessedRate(urls, log, "batch", batches.slice(WARM_UP_BATCHES));
  });
}

// Each run has a new store. PostgreSQL has its defaults.
const rows = await withRegistry(async (dir, service): Promise<Row[]> => {
  const cluster = await startCluster(dir);
  try {
    const batches = signedBatches(service, BATCHES);
    const [folder, single, shared] = [
      join(dir, "lmdb"),
      await cluster.createDatabase(),
      await cluster.createDatabase(),
    ];
    const onLmdb = await appendRate(dir, folder, 1, batches);
    const onOne = await appendRate(dir, single, 1, batches);
    const onThree = await appendRate(dir, shared, 3, batches);
    const [tables] = await cluster.sql(
      single,
      "SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class WHERE relkind = 'r' AND relnamespace = 'sello_log'::regnamespace",
    );
    const sized = (store: string, bytes: number): Row => ({
      name: `A ${ENVELOPE_BYTES}-byte envelope in ${store}`,
      value: bytes / (BATCHES * BATCH),
      unit: "bytes",
    });
    const [unit, target] = ["/s", { atLeast: 8000 }];
    return [
      {
        name: "Batch appends on PostgreSQL",
        value: onOne,
        unit,
        target,
        baseline: { name: "LMDB", value: onLmdb },
      },
      {
        name: "The same, through three processes",
        value: onThree,
        unit,
        baseline: { name: "one", value: onOne },
      },
      sized("PostgreSQL", Number(tables?.bytes)),
      sized("LMDB", statSync(join(folder, "data.mdb")).size),
    ];
  } finally {
    await cluster.crash();
  }
});
console.log(JSON.stringify(rows));
