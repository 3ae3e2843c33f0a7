// A real log on loopback, under twice the load that it can carry. It reads /proc, so it needs Linux.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { httpLog } from "../src/client/http-log.ts";
import { type LogApi, LogRefusal } from "../src/client/log-api.ts";
import { makeBatch, register, timeWriters, withLogs } from "./postgres.ts";
import type { Row } from "./row.ts";

/** For each of the two runs that find what the log can carry, before the overload and after it. */
const CALM_BATCHES = 20;
const MAX_BATCHES = 400;
const SAMPLE_MS = 100;

/** Signatures are checked, and two of three witnesses make the quorum. */
export async function measureOverload(seconds = 24): Promise<Row[]> {
  const dir = mkdtempSync(join(tmpdir(), "sello-bench-"));
  try {
    const service = await register(dir);
    const make = (count: number): Uint8Array[][] => Array.from({ length: count }, () => makeBatch(service));
    return await withLogs(dir, join(dir, "lmdb"), 1, async (endpoints, log, pid) => {
      const calm = make(CALM_BATCHES);
      const capacity = await timeWriters(endpoints, log, calm);
      const batchesASecond = (2 * capacity) / (calm[0] as Uint8Array[]).length;
      const flood = make(Math.min(MAX_BATCHES, Math.ceil(batchesASecond * seconds)));
      const after = make(CALM_BATCHES);
      const client = httpLog({ endpoint: endpoints[0] as string });
      // The connections have idled while the batches were made, and this lets their closing be heard.
      await setTimeout(SAMPLE_MS);

      const memory: number[] = [];
      const sampling = setInterval(() => memory.push(anonymousMebibytes(pid)), SAMPLE_MS);
      const offering = offer(client, flood, batchesASecond);
      const { offered, placed, refused, failed } = await offering.finally(() => clearInterval(sampling));
      const recovered = await timeWriters(endpoints, log, after);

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
    });
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/** Sends each batch on time, whatever became of those before it. */
async function offer(
  client: LogApi,
  batches: Uint8Array[][],
  perSecond: number,
): Promise<Record<"offered" | "placed" | "refused" | "failed", number>> {
  const counts = { offered: 0, placed: 0, refused: 0, failed: 0 };
  const start = performance.now();
  const perSecondSoFar = (count: number): number => (count * 1000) / (performance.now() - start);
  const replies: Promise<void>[] = [];
  for (const [i, batch] of batches.entries()) {
    await setTimeout(Math.max(0, start + ((i + 1) * 1000) / perSecond - performance.now()));
    counts.offered += batch.length;
    replies.push(
      client.append(batch).then(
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

/** Without the store's mapped pages, which are the system's cache and grow with the log. */
function anonymousMebibytes(pid: number): number {
  return Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

if (process.argv[1] === import.meta.filename) console.log(JSON.stringify(await measureOverload()));
