import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type TestContext, vi } from "vitest";
import { testCluster } from "../support/postgres.ts";
import { smallDisk } from "./disk.ts";
import { type Layout, startNetwork } from "./network.ts";
import { startTraffic } from "./traffic.ts";
import { compareWithStore } from "./verdict.ts";

const PATIENT = { timeout: 60_000, interval: 10 };
/** What no honest server may ever say, however it is killed. */
const ALARM = /.*(log-behind|store-damaged|witness-conflict|checkpoint-conflict|consistency-invalid).*/;
/** The disk fills, and the database restarts, once in this many rounds of kills. */
const [ROUNDS_A_FULL_DISK, ROUNDS_A_RESTART] = [12, 4];

export interface Plan extends Omit<Layout, "store"> {
  store: "LMDB" | "PostgreSQL";
  kills: number;
}

/** Runs writers and readers through faults, and reports what was done and what is wrong afterwards. */
export async function runFaults(context: TestContext, plan: Plan) {
  const disk = smallDisk();
  const cluster = plan.store === "PostgreSQL" ? await testCluster(context, disk.folder) : undefined;
  const store = cluster ? await cluster.createDatabase() : join(disk.folder, "log");
  const { logs, witnesses, clients, trusted, audit } = await startNetwork({ ...plan, store });
  const servers = [...logs, ...witnesses];
  const { told, load, stop } = startTraffic(clients, trusted);
  const done = { logKills: 0, witnessKills: 0, databaseRestarts: 0, fullDisks: 0 };
  const alarm = () =>
    servers
      .map((server) => server.crashes()[0]?.output.stderr ?? server.said().match(ALARM)?.[0])
      .find((said) => said !== undefined);

  /** Every log process, by itself, goes back to proving appends. */
  async function recovery() {
    const before = [...told.proved];
    await vi.waitUntil(
      () => alarm() !== undefined || told.proved.every((count, i) => count > before[i] + 1),
      PATIENT,
    );
  }

  /** The rounds go through each set of servers that can die together, from one to all. */
  async function kill(round: number) {
    const chosen = 1 + ((13 * round + 4) % (2 ** servers.length - 1));
    const victims = servers.filter((_, i) => (chosen >> i) & 1);
    await setTimeout((round * 37) % 50);
    await Promise.all(victims.map((victim) => victim.kill()));
    for (const victim of victims) done[logs.includes(victim) ? "logKills" : "witnessKills"]++;
    await Promise.all(victims.map((victim) => victim.start()));
  }

  async function restartDatabase() {
    await cluster.crash();
    await cluster.start();
    done.databaseRestarts++;
  }

  async function fillDisk() {
    const backends = () =>
      execFileSync("ps", ["-o", "pid=", "--ppid", `${cluster.pid()}`], { encoding: "utf8" });
    const writers = cluster
      ? [cluster.pid(), ...backends().trim().split(/\s+/).map(Number)]
      : logs.map((log) => log.pid());
    const before = told.failedAppends;
    // A store may have many free pages to use up before it asks the disk for more.
    load.payloadBytes = 15_000;
    const makeRoom = disk.fill(writers);
    await vi.waitUntil(() => told.failedAppends > before + 10, PATIENT).finally(makeRoom);
    load.payloadBytes = 64;
    // PostgreSQL shuts down if it cannot write its own log.
    if (cluster) await restartDatabase();
    done.fullDisks++;
  }

  await recovery();
  for (let round = 0; done.logKills + done.witnessKills < plan.kills && alarm() === undefined; round++) {
    const faults = [() => kill(round)];
    if (cluster && round % ROUNDS_A_RESTART === 0) faults.unshift(restartDatabase);
    if (round % ROUNDS_A_FULL_DISK === 0) faults.push(fillDisk);
    for (const fault of faults) if (alarm() === undefined) await fault().then(recovery);
  }
  await stop();

  const audited = alarm() === undefined ? await audit() : undefined;
  await Promise.all(servers.map((server) => server.kill()));
  return {
    done: {
      ...done,
      disk: disk.kind,
      acknowledged: told.acknowledged.length,
      failedAppends: told.failedAppends,
      checkpoints: told.checkpoints.size,
      lookups: told.lookups,
    },
    wrong: {
      ...(await compareWithStore(store, trusted, told)),
      falsehoods: told.falsehoods.slice(0, 5),
      alarm: alarm(),
      audit: audited?.code === 0 ? "passed" : audited,
    },
  };
}
