import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateKey, readSigningKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { overHttp, TIME, type TiledLog, tiledLog, vkeyOf } from "../audit/tiled-log.ts";
import { testCluster } from "../support/postgres.ts";
import { sello, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

async function setUp(logs: TiledLog[], endpoint = "") {
  const dir = tempDir();
  await writeKeyFiles(join(dir, "witness.key.json"), generateKey("witness", { kid: "witness.test/w" }));
  writeFileSync(
    join(dir, "log.policy"),
    `${logs.map(({ vkey }) => `log ${vkey} ${endpoint}\n`).join("")}quorum none\n`,
  );
  return { dir, args: ["witness", "serve", "--dir", dir, "--port", "0"] };
}

async function start(args: string[]) {
  const run = startSello(args);
  const [, url] = await run.printed(/listening on (http:\/\/127\.0\.0\.1:\d+)\n/);
  async function post(body: string) {
    const reply = await fetch(`${url}/add-checkpoint`, { method: "POST", body });
    return { status: reply.status, body: await reply.text() };
  }
  return { ...run, post };
}

test("what was cosigned before a kill -9 is remembered after it", async () => {
  const log = tiledLog().batch(1);
  const { args } = await setUp([log]);
  let cosigned = 0;
  for (let life = 0; life < 4; life++) {
    const witness = await start(args);
    if (life > 0) {
      const { status, body } = await witness.post(
        await tiledLog(log.key)
          .batch(200, TIME + 1)
          .request(0),
      );
      expect(status).toBe(409);
      // The request that was under way may or may not have been stored.
      expect([cosigned, log.leaves.length]).toContain(Number(body));
      cosigned = Number(body);
    }
    for (let i = 0; i < 3; i++) {
      expect((await witness.post(await log.batch(1).request(cosigned))).status).toBe(200);
      cosigned = log.leaves.length;
    }
    const underWay = witness.post(await log.batch(1).request(cosigned)).catch(() => undefined);
    if (life % 2 === 1) await underWay;
    await witness.kill();
    if ((await underWay)?.status === 200) cosigned = log.leaves.length;
  }
});

test("two processes on one store never cosign both sides of a fork", async () => {
  const { key } = tiledLog();
  const { args } = await setUp([tiledLog(key)]);
  const witnesses = await Promise.all([start(args), start(args)]);
  const history: number[] = [];
  for (let round = 0, size = 0; round < 30; round++) {
    const forks = [1, 2].map((count) => [...history, count].reduce((log, n) => log.batch(n), tiledLog(key)));
    const requests = await Promise.all(forks.map((fork) => fork.request(size)));
    const replies = await Promise.all(witnesses.map((witness, i) => witness.post(requests[i] as string)));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 409]);
    const winner = replies.findIndex(({ status }) => status === 200);
    history.push(winner + 1);
    size = forks[winner]?.leaves.length as number;
  }
});

test("with --audit it reads the policy's endpoint, says why it refuses, and never restarts as a plain witness", async () => {
  const log = tiledLog().batch(3);
  const { args } = await setUp([log], await overHttp(log.files));
  const witness = await start([...args, "--audit"]);
  const status = async (oldSize: number) => (await witness.post(await log.request(oldSize))).status;
  await expect.poll(() => status(0), { timeout: 30_000 }).toBe(200);
  log.index({ root: new Uint8Array(32) });
  await expect.poll(() => status(5), { timeout: 30_000 }).toBe(422);
  expect(await witness.kill("SIGTERM")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/leaf 5 is bad.*index-root-wrong/),
  });
  expect(await sello(args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("[witness-store-taken]"),
  });
});

test("a key that its own policy calls an auditor does not start without --audit", async () => {
  const { dir, args } = await setUp([]);
  const vkey = vkeyOf(await readSigningKey(join(dir, "witness.key.json"), "witness"), "witness");
  writeFileSync(
    join(dir, "log.policy"),
    `log ${tiledLog().vkey}\nwitness w ${vkey}\ngroup auditors any w\nquorum auditors\n`,
  );
  expect(await sello(args)).toMatchObject({ code: 2, stderr: expect.stringContaining("add --audit") });
});

test("a witness that loses its database tells its operator, and not the caller, and is not ready", async (context) => {
  const cluster = await testCluster(context, tempDir());
  const log = tiledLog().batch(1);
  const { args } = await setUp([log]);
  const witness = await start([...args, "--store", await cluster.createDatabase(), "--admin-port", "0"]);
  const [, admin] = await witness.printed(/metrics on (\S+)\n/);
  expect((await fetch(`${admin}/readyz`)).status).toBe(200);
  await cluster.crash();
  expect(await witness.post(await log.request(0))).toEqual({
    status: 500,
    body: "store-unavailable: the witness failed, and its operator has been told\n",
  });
  await witness.printed(/not cosigning .*the database db1.*\[store-unavailable\]/);
  expect((await fetch(`${admin}/readyz`)).status).toBe(503);
  await cluster.start();
  expect((await witness.post(await log.request(0))).status).toBe(200);
});
