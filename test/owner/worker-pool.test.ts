import { expect, onTestFinished, test } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { withKey } from "../../src/identity/registry.ts";
import { startPool } from "../../src/io/worker-pool.ts";
import { openOwner } from "../../src/owner/owner.ts";
import { testLog } from "../support/logs.ts";
import { cast, SHOP } from "../support/trails.ts";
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

test("an open owner's kept workers judge each query under its own services", async () => {
  const log = await testLog();
  // Enough bytes to start the workers.
  const bulk = new Uint8Array(12_000);
  const { receipt, token, owner, registry } = cast(log.url);
  await log.api.append(
    await Promise.all(Array.from({ length: 150 }, (_, i) => receipt(`call ${i}`, { fields: { bulk } }))),
  );
  const { policy, connect } = log;
  const both = withKey(registry, "other.example", signingKey("other"));
  const opened = await openOwner({ ownerKey: [owner], registry: both, policy, connect, ownerStore: false });
  onTestFinished(() => opened.close());
  const count = async (services?: string[]) =>
    (await opened.reconstruct({ tokens: [token], services })).events.length;
  expect([await count(["other.example"]), await count(), await count(), await count([SHOP])]).toEqual([
    0, 150, 150, 150,
  ]);
});
