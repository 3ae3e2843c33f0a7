// A real log on loopback, under twice the load that it can carry. It reads /proc, so it needs Linux.
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { httpLog } from "../src/client/http-log.ts";
import { type LogApi, LogRefusal } from "../src/client/log-api.ts";
import { BATCH, envelopesOf, signedBatches } from "./log-envelopes.ts";
import { witnessedRate } from "./log-load.ts";
import { anonymousMebibytes, withRegistry, withWitnesses } from "./log-processes.ts";
import type { Row } from "./row.ts";

/** For each of the two runs that find what the log can carry, before the overload and after it. */
const CALM_BATCHES = 20;
const MAX_BATCHES = 400;
const SAMPLE_MS = 100;
const SECONDS = 15;

/** Signatures are checked. */
function measureOverload(): Promise<Row[]> {
  return withRegistry((dir, service) =>
    withWitnesses(dir, async ({ log, startLog }) => {
      const server = await startLog(join(dir, "lmdb"));
      const capacity = await witnessedRate([server.url], log, "batch", signedBatches(service, CALM_BATCHES));
      const batchesASecond = (2 * capacity) / BATCH;
      const flood = signedBatches(service, Math.min(MAX_BATCHES, Math.ceil(batchesASecond * SECONDS)));
      const after = signedBatches(service, CALM_BATCHES);
      const client = httpLog({ endpoint: server.url });

      const memory: number[] = [];
      const sampling = setInterval(() => memory.push(anonymousMebibytes(server)), SAMPLE_MS);
      const offering = offer(client, flood, batchesASecond);
      const { offered, placed, refused, failed } = await offering.finally(() => clearInterval(sampling));
      const recovered = await witnessedRate([server.url], log, "batch", after);

      const third = Math.floor(memory.length / 3);
      const calmRate = { name: "before the overload", value: capacity };
      return [
        { name: "Overload: receipts offered", value: offered, unit: "/s", baseline: calmRate },
        { name: "Overload: receipts placed", value: placed, unit: "/s", baseline: calmRate },
        {
          name: "Overload: refused with Retry-After",
          value: refused,
          unit: "batches",
          target: { atLeast: 1 },
        },
        { name: "Overload: failed otherwise", value: failed, unit: "batches", target: { atMost: 0 } },
        {
          name: "Overload: peak memory in its last third",
          value: Math.max(...memory.slice(2 * third)),
          unit: "MiB",
          baseline: { name: "its middle third", value: Math.max(...memory.slice(third, 2 * third)) },
        },
        { name: "Overload: appends straight afterwards", value: recovered, unit: "/s", baseline: calmRate },
      ];
    }),
  );
}

/** Sends each batch on time, whatever became of those before it. */
async function offer(
  client: LogApi,
  batches: Uint8Array[],
  perSecond: number,
): Promise<Record<"offered" | "placed" | "refused" | "failed", number>> {
  const counts = { offered: 0, placed: 0, refused: 0, failed: 0 };
  const start = performance.now();
  const perSecondSoFar = (count: number): number => (count * 1000) / (performance.now() - start);
  const replies: Promise<void>[] = [];
  for (const [i, batch] of batches.entries()) {
    await setTimeout(Math.max(0, start + ((i + 1) * 1000) / perSecond - performance.now()));
    counts.offered += BATCH;
    replies.push(
      client.append(envelopesOf(batch)).then(
        ({ results }) => {
          counts.placed += results.filter((result) => "index" in result).length;
        },
        (thrown) => {
          counts[thrown instanceof LogRefusal && thrown.retryAfterMs ? "refused" : "failed"]++;
        },
      ),
    );
  }
  const offered = perSecondSoFar(counts.offered);
  await Promise.all(replies);
  return { ...counts, offered, placed: perSecondSoFar(counts.placed) };
}

console.log(JSON.stringify(await measureOverload()));
