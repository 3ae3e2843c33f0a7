import { isDeepStrictEqual } from "node:util";
import { startPool, type WorkerPool } from "../io/worker-pool.ts";
import { type Inspection, type InspectionJob, type InspectionKeys, inspect } from "./inspect.ts";

/** About 3,000 receipts. A worker must start and warm up, which a smaller job would pay for and not gain from. */
const SMALL_JOB_BYTES = 1536 * 1024;
/** A few receipts. A query for no more than this would only wait longer for a kept worker. */
const TINY_BATCH_BYTES = 4 * 1024;

export interface Inspector {
  inspect(job: InspectionJob): Promise<Inspection[]>;
  /** Resolves when its workers have given their memory back. */
  close(): Promise<void>;
}

/**
 * Inspects on this thread, until the work turns out to be big enough to share.
 *
 * @param minSharedBytes A smaller batch is never shared, and does not count.
 */
export function createInspector(context: InspectionKeys, minSharedBytes = 0): Inspector {
  let bytes = 0;
  let isClosed = false;
  let pool: WorkerPool<InspectionJob, Inspection[]> | undefined;
  return {
    inspect(job) {
      if (isClosed || job.batch.length < minSharedBytes) return inspect(job, context);
      bytes += job.batch.length;
      if (bytes < SMALL_JOB_BYTES) return inspect(job, context);
      pool ??= startPool({ work: inspect, entry: new URL("./inspect-worker", import.meta.url), context });
      return pool.run(job);
    },
    async close() {
      isClosed = true;
      await pool?.close();
    },
  };
}

/** Keeps one inspector, and so its workers, for as long as the keys stay the same. */
export function keepInspector(): { for(keys: InspectionKeys): Inspector; close(): Promise<void> } {
  let kept: { keys: InspectionKeys; inspector: Inspector } | undefined;
  return {
    for(keys) {
      if (kept && isDeepStrictEqual(keys, kept.keys)) return kept.inspector;
      void kept?.inspector.close();
      kept = { keys, inspector: createInspector(keys, TINY_BATCH_BYTES) };
      return kept.inspector;
    },
    close: async () => kept?.inspector.close(),
  };
}

/** Keeps every core fed and memory bounded: works a little ahead of `take`, which gets the results in order. */
export async function pipeline<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  ahead: number,
  start: (item: Item) => Promise<Result>,
  take: (result: Result, item: Item) => Promise<void> | void,
): Promise<void> {
  const started: [Promise<Result>, Item][] = [];
  try {
    for await (const item of items) {
      const result = start(item);
      // Its failure is thrown in its turn.
      result.catch(() => {});
      const due = started.push([result, item]) > ahead && started.shift();
      if (due) await take(await due[0], due[1]);
    }
  } finally {
    // What a log gave before it stopped answering still counts.
    for (const [result, item] of started) await take(await result, item);
  }
}
