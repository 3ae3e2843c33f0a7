import { isMainThread } from "node:worker_threads";
import { serveWork } from "../../src/io/worker-pool.ts";

export function multiply(job: number, factor: number) {
  if (job < 0) throw new Error("negative");
  return { product: job * factor, isMainThread };
}

if (!isMainThread) serveWork(multiply);
