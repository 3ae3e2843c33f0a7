// Durable, witnessed appends to a log on LMDB, in turn with the same load on a bare Hono and LMDB server.
import { join } from "node:path";
import { BATCH, envelopesOf, signedBatches, unsignedBatch } from "./log-envelopes.ts";
import { type Kind, postAll, witnessedLatencies, witnessedRate } from "./log-load.ts";
import { startServer, withRegistry, withWitnesses } from "./log-processes.ts";
import type { Row } from "./row.ts";
import { latencyOf, medianAcross } from "./statistics.ts";

/** After one that warms up. */
const ROUNDS = 3;
const OPEN_BATCHES = 30;
const CHECKED_BATCHES = 18;
const SINGLE_BATCHES = 8;
const STEADY = { perSecond: 1000, seconds: 8 };
const BARE = "bare Hono and LMDB";

async function medianOfRounds<T>(round: () => Promise<T>): Promise<T> {
  const rounds: T[] = [];
  for (let i = 0; i <= ROUNDS; i++) rounds.push(await round());
  return medianAcross(rounds.slice(1));
}

const rows = await withRegistry(async (dir, service): Promise<Row[]> => {
  const unsigned = (count: number): Uint8Array[] =>
    Array.from({ length: count }, () => unsignedBatch(service));
  const bare = await startServer("log-bare", [join(dir, "bare")]);
  const { singles, batches } = await withWitnesses(dir, async ({ log, startLog }) => {
    const { url } = await startLog(join(dir, "open"), "open");
    const compare = (kind: Kind, make: () => Uint8Array[]): Promise<{ ours: number; theirs: number }> =>
      medianOfRounds(async () => {
        const bodies = make();
        return {
          theirs: await postAll([bare.url], kind, bodies),
          ours: await witnessedRate([url], log, kind, bodies),
        };
      });
    return {
      singles: await compare("single", () => unsigned(SINGLE_BATCHES).flatMap(envelopesOf)),
      batches: await compare("batch", () => unsigned(OPEN_BATCHES)),
    };
  }).finally(bare.stop);

  const { checked, latency } = await withWitnesses(dir, async ({ log, startLog }) => {
    const { url } = await startLog(join(dir, "checked"));
    const steadily = (seconds: number): Promise<number[]> => {
      const envelopes = signedBatches(service, (STEADY.perSecond * seconds) / BATCH).flatMap(envelopesOf);
      return witnessedLatencies(url, log, envelopes, STEADY.perSecond);
    };
    const checked = await medianOfRounds(() =>
      witnessedRate([url], log, "batch", signedBatches(service, CHECKED_BATCHES)),
    );
    await steadily(2);
    return { checked, latency: latencyOf(await steadily(STEADY.seconds)) };
  });

  return [
    {
      name: "Durable, witnessed batch appends, `--open`",
      value: batches.ours,
      unit: "/s",
      baseline: { name: BARE, value: batches.theirs },
      target: { atLeast: Math.min(25_000, 0.75 * batches.theirs) },
    },
    { name: "The same, checking signatures", value: checked, unit: "/s", target: { atLeast: 12_000 } },
    {
      name: "Single POSTs, `--open`",
      value: singles.ours,
      unit: "/s",
      baseline: { name: BARE, value: singles.theirs },
      target: { ratio: 0.6 },
    },
    {
      name: "POST to witnessed proof at 1,000/s, checking signatures, p50",
      value: latency.p50Ms,
      unit: "ms",
    },
    { name: "The same, p99", value: latency.p99Ms, unit: "ms", target: { atMost: 100 } },
  ];
});
console.log(JSON.stringify(rows));
