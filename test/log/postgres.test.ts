import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openLogStore } from "../../log-server/store/open.ts";
import { openWitnessStore } from "../../log-server/witness/open-store.ts";
import { publish } from "../../src/client/publish.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { formatVkey } from "../../src/tlog/note-key.ts";
import { startRelay } from "../faults/relay.ts";
import { serveApi } from "../support/logs.ts";
import { sharedCluster } from "../support/postgres.ts";
import { sello, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { envelope, envelopes, provenLookup } from "./fixtures.ts";
import { gate, PATIENT, rig } from "./rig.ts";

const database = sharedCluster();
const OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";

async function closing<T extends { close(): Promise<void> }>(opening: Promise<T>) {
  const store = await opening;
  onTestFinished(() => store.close());
  return store;
}

test("processes that start at once on an empty database make one log, and share its work", async (context) => {
  const { url } = await database(context);
  const { open, trusted, codes } = rig();
  const logs = await Promise.all([1, 2, 3].map(async () => open({ store: await openLogStore(url) })));
  const reference = randomBytes(32);
  const shared = envelope({ reference });
  const placed = await Promise.all(
    logs.map(async (log) => {
      for (let i = 0; i < 10; i++) await publish(log, trusted, envelopes(3, { reference }));
      return publish(log, trusted, [shared]);
    }),
  );
  expect(placed).toEqual([placed[0], placed[0], placed[0]]);
  for (const log of logs) expect((await provenLookup(log, trusted, reference)).receipts).toHaveLength(91);
  expect(codes()).not.toContain("witness-conflict");
});

test("turns go in the order asked, even when the first process asks again at once", async (context) => {
  const { url, sql } = await database(context);
  const stores = await Promise.all([0, 1, 2].map(() => closing(openLogStore(url))));
  const order: number[] = [];
  const held = gate();
  const turn = (i: number) => stores[i].inTurn(() => (order.push(i) ? held.opened : undefined));
  const turns = [turn(0).then(() => turn(0))];
  await expect.poll(() => order, PATIENT).toEqual([0]);
  for (const i of [1, 2]) {
    turns.push(turn(i));
    await expect.poll(() => sql("SELECT 1 FROM pg_locks WHERE NOT granted"), PATIENT).toHaveLength(i);
  }
  held.open();
  await Promise.all(turns);
  expect(order).toEqual([0, 1, 2, 0]);
});

test("a commit whose answer is lost is not acknowledged, and its retry is not a second entry", async (context) => {
  const { url, cluster, sql } = await database(context);
  const relay = await startRelay({ path: cluster.socket });
  const { open, trusted } = rig();
  const log = await open({ store: await openLogStore(url.replace(/@[^/]+/, `@${relay.address}`)) });
  await publish(log, trusted, [envelope()]);
  await expect.poll(() => sql(`SELECT 1 ${OTHERS} AND state <> 'idle'`), PATIENT).toEqual([]);
  let isInserting = false;
  relay.cutsAnswer = (chunk) => {
    isInserting ||= chunk.includes("INSERT INTO sello_log.leaves");
    return isInserting && chunk.includes("COMMIT\0");
  };
  const [a, b] = envelopes(2);
  await expect(log.append([a])).rejects.toMatchObject({ code: "store-unavailable" });
  relay.cutsAnswer = () => false;
  expect(await sql("SELECT count(*) FROM sello_log.leaves")).toEqual([{ count: "5" }]);
  expect(await publish(log, trusted, [b, a])).toMatchObject([{ index: 5 }, { index: 3 }]);
});

test("dropped connections and a statement that times out cost a retry, and nothing else", async (context) => {
  const { url, sql } = await database(context);
  const { open, trusted } = rig();
  const log = await open({ store: await openLogStore(url) });
  await publish(log, trusted, [envelope()]);
  await sql(`SELECT pg_terminate_backend(pid) ${OTHERS}`);
  const [a, b] = envelopes(2);
  expect(await vi.waitFor(() => publish(log, trusted, [a]), PATIENT)).toMatchObject([{ index: 3 }]);

  await sql(`CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE query_canceled; END $$;
    CREATE TRIGGER late AFTER INSERT ON sello_log.leaves EXECUTE FUNCTION late()`);
  await expect(log.append([b])).rejects.toMatchObject({
    code: "store-unavailable",
    cause: { code: "57014" },
  });
  const { client } = await serveApi(log.url, log, () => {});
  await expect(client.append([b])).rejects.toMatchObject({ status: 503, code: "store-unavailable" });
  await sql("DROP FUNCTION late CASCADE");
  expect(await publish(log, trusted, [envelope(), b])).toMatchObject([{ index: 5 }, { index: 6 }]);
});

test("a process that outlives its database's return to an earlier state asks the witnesses again", async (context) => {
  const { url, sql, cluster } = await database(context);
  const { open, trusted } = rig();
  const idle = await open({ store: await openLogStore(url), quorumWaitMs: 1500 });
  await vi.waitFor(() => idle.checkpoint(), PATIENT);
  await sql("CREATE TABLE backup AS TABLE sello_log.state");
  const busy = await open({ store: await openLogStore(url) });
  await publish(busy, trusted, [envelope()]);
  await busy.close();
  await sql(`DELETE FROM sello_log.leaves WHERE index > 0; DELETE FROM sello_log.kept WHERE size > 1;
    DELETE FROM sello_log.state; INSERT INTO sello_log.state TABLE backup; SET LOCAL synchronous_commit = on`);
  await cluster.crash();
  await cluster.start();
  await expect
    .poll(() => idle.append([envelope()]).catch(({ code }) => code), PATIENT)
    .toBe("witness-conflict");
  expect(await sql("SELECT count(*) FROM sello_log.leaves")).toEqual([{ count: "1" }]);
});

test("a database holds one log and one witness, and refuses a second log", async (context) => {
  const { url } = await database(context);
  const [store, witnessStore] = await Promise.all([openLogStore(url), closing(openWitnessStore(url))]);
  const { open, trusted } = rig({ store });
  const log = await open();
  expect(await witnessStore.swap("identity", undefined, new Uint8Array(1))).toBe(true);
  await expect(rig({ store: await openLogStore(url) }).open()).rejects.toMatchObject({
    code: "store-mismatch",
  });
  expect(await publish(log, trusted, [envelope()])).toMatchObject([{ index: 1 }]);
});

test("a newer format is refused, and nothing is made beside it", async (context) => {
  const { url, sql } = await database(context);
  await sql("CREATE SCHEMA sello_log; CREATE TABLE sello_log.format AS SELECT 2 AS version");
  await expect(openLogStore(url)).rejects.toMatchObject({
    code: "store-format",
    message: expect.stringContaining("upgrade"),
  });
  expect(await sql("SELECT tablename FROM pg_tables WHERE schemaname = 'sello_log'")).toEqual([
    { tablename: "format" },
  ]);
});

test("a server that never syncs its files is refused", async (context) => {
  const { url, cluster } = await database(context);
  const restart = (settings = {}) => cluster.crash().then(() => cluster.start(settings));
  onTestFinished(() => restart());
  await restart({ fsync: "off" });
  await expect(openLogStore(url)).rejects.toMatchObject({ code: "store-unsafe" });
});

test("no failure to open shows the URL's password, or makes a folder of it", async () => {
  const { address } = await startRelay();
  for (const [location, code] of [
    [`postgres://me:hunter2@${address}/db`, "store-unavailable"],
    [` PostgreSQL://me@${address}/db?password=hunter2\r\n`, "store-unavailable"],
    [`postgres://me:hunter2#x@${address}/db`, "usage"],
    [`postgres://me:12/hunter2@${address}/db`, "usage"],
    [`postgres://me:x@${address}/hunter2@${address}/db`, "usage"],
    [`postgres://me:x@${address}/db?application_name=a@b`, "store-unavailable"],
    ["postgres://me:hunter2@[/db", "usage"],
    [`mysql://me:hunter2@${address}/db`, "usage"],
    [`postgres:/me:hunter2@${address}/db`, "usage"],
    ["dbname=db password=hunter2", "usage"],
  ]) {
    const thrown = await openLogStore(location).catch((error) => error);
    expect([location, thrown.code]).toEqual([location, code]);
    expect(`${thrown.stack} ${JSON.stringify(thrown.cause)}`).not.toContain("hunter2");
  }
});

test("without the pg package a folder still opens, and a URL says what to install", async () => {
  const dir = tempDir();
  await writeKeyFiles(join(dir, "witness.key.json"), generateKey("witness", { kid: "witness.test/w" }));
  writeFileSync(join(dir, "log.policy"), `log ${formatVkey(rig().trusted.key)}\nquorum none\n`);
  const hook = `export const resolve = (name, context, next) => next(name === "pg" ? "pg-is-absent" : name, context)`;
  writeFileSync(join(dir, "hook.mjs"), hook);
  writeFileSync(
    join(dir, "hide.mjs"),
    `(await import("node:module")).register("./hook.mjs", import.meta.url)`,
  );
  const options = { env: { NODE_OPTIONS: `--import ${join(dir, "hide.mjs")}` } };
  const args = ["witness", "serve", "--dir", dir, "--port", "0"];
  const { address } = await startRelay();
  await startSello(args, options).printed(/listening on/);
  expect(await sello([...args, "--store", `postgres://${address}/db`], options)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('run "npm install pg"'),
  });
});
