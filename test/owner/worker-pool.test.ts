import { expect, onTestFinished, test } from "vitest";
import { startPool } from "../../src/io/worker-pool.ts";
import { multiply } from "./pool-work.ts";

test("a pool gives each job its own result, before a worker is ready, on it, and after it has died", async () => {
  const pool = startPool({
    work: multiply,
    entry: new URL("./pool-work", import.meta.url),
    context: 3,
    workers: 1,
  });
  onTestFinished(() => pool.close());
  expect(await pool.run(1)).toMatchObject({ product: 3 });
  await expect.poll(() => pool.run(2), { timeout: 50_000 }).toEqual({ product: 6, isMainThread: false });

  const jobs = Array.from({ length: 50 }, (_, i) => i);
  const products = () => Promise.all(jobs.map(async (job) => (await pool.run(job)).product));
  expect(await products()).toEqual(jobs.map((job) => job * 3));
  const [fatal, rest] = [pool.run(-1), products()];
  await expect(fatal).rejects.toThrow("negative");
  expect(await rest).toEqual(jobs.map((job) => job * 3));
});
