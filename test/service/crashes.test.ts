import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { LogRefusal } from "../../src/client/log-api.ts";
import { inspectOutbox } from "../../src/service/outbox/folder.ts";
import { replay } from "../../src/service/outbox/record.ts";
import { logProcesses } from "../support/log-processes.ts";
import { servedLog } from "../support/logs.ts";
import { hashHex, testDirectory, testNotary } from "../support/notaries.ts";
import { sello } from "../support/processes.ts";
import { effectsIn, startService } from "./services.ts";

const PATIENT = { timeout: 30_000, interval: 100 };

test("2,000 concurrent calls lose nothing while the log and the service are killed", {
  timeout: 180_000,
}, async () => {
  const logs = await logProcesses();
  const setup = await testDirectory(logs);
  const answered: string[] = [];
  let log = logs.log;
  let waiting = Array.from({ length: 2000 }, (_, i) => `${i}`);
  let kills = 0;
  // An agent calls again, under a new id, if it got no answer. The log is down in every other round.
  for (let round = 0; waiting.length > 0; round++) {
    const [service, restarted] = await Promise.all([
      startService(setup),
      round === 2 || round === 4 ? log.restart() : log,
    ]);
    log = restarted;
    const killAt = round < 5 ? answered.length + 50 * (round + 1) : Number.POSITIVE_INFINITY;
    const outcomes = await Promise.all(
      waiting.map(async (id) => {
        const answer = await service.ask(`pay ${id}`);
        if (answer === "done" && answered.push(id) === killAt) {
          kills++;
          service.kill();
          if (round === 0 || round === 2) await log.kill(round === 0 ? "SIGTERM" : "SIGKILL");
        }
        return answer;
      }),
    );
    expect(outcomes.filter((answer) => answer !== "done" && answer !== "died")).toEqual([]);
    await service.kill();
    waiting = waiting.filter((_, i) => outcomes[i] !== "done").map((id) => `${id}r`);
    // However fast the machine, each round that is to be killed has calls enough in flight.
    while (round < 4 && waiting.length < 500) waiting.push(`extra-${round}-${waiting.length}`);
  }
  expect(await sello(["outbox", "publish", "--dir", setup.dir, "--timeout", "90"])).toMatchObject({
    code: 0,
  });

  const rows = await setup.receipts();
  const byInput = new Map(rows.map((row) => [row.inputHash, row]));
  expect([kills, byInput.size]).toEqual([5, rows.length]);
  expect(rows.filter(({ count }) => count !== 1)).toEqual([]);
  expect(answered.length).toBeGreaterThanOrEqual(2000);
  expect(answered.filter((id) => byInput.get(hashHex(id))?.status !== "success")).toEqual([]);
  const effects = new Set(effectsIn(setup.dir).map(hashHex));
  expect([...effects].filter((hash) => !byInput.has(hash))).toEqual([]);
  expect(rows.filter(({ status, inputHash }) => status === "success" && !effects.has(inputHash))).toEqual([]);
  expect(rows.some(({ outcome, inputHash }) => outcome === "interrupted" && effects.has(inputHash))).toBe(
    true,
  );
  expect(readdirSync(join(setup.dir, "outbox")).filter((name) => name.endsWith(".journal"))).toEqual([]);
});

test.for([
  ["a short path", "outbox"],
  ["a path too long for a socket", "deep".repeat(40)],
])(
  "a sibling leaves a stopped process's call alone, and adopts it once that is dead, in %s",
  async ([, name]) => {
    const log = await servedLog();
    const setup = await testNotary({ log: { ...log, connect: undefined } });
    const outbox = join(setup.dir, name);
    const sibling = await setup.open({ outbox });
    const service = await startService(setup, { env: { SELLO_OUTBOX: outbox } });
    for (const line of ["begin a", "begin b"]) await service.ask(line);

    service.child.kill("SIGSTOP");
    await sibling.flush();
    expect(await setup.receipts()).toEqual([]);
    expect((await inspectOutbox(outbox)).logs).toMatchObject([{ depth: 0, running: 2 }]);
    service.child.kill("SIGCONT");
    await service.ask("finish a");
    await service.kill();

    const published = async () => (await setup.report()).events.length;
    await expect.poll(published, PATIENT).toBe(2);
    expect(await setup.receipts()).toMatchObject([
      { inputHash: hashHex("a"), status: "success" },
      { inputHash: hashHex("b"), status: "error", outcome: "interrupted" },
    ]);
  },
);

test("a script that never closes its notary publishes, and ends", async () => {
  const setup = await testDirectory(await servedLog());
  const service = await startService(setup);
  await service.ask("pay a");
  service.child.stdin.end();
  expect(await service.exited).toEqual([0, null]);
  expect(await setup.receipts()).toHaveLength(1);
});

test("a script whose log is down ends, says so once, and leaves its receipts for `sello outbox`", async () => {
  let isDown = true;
  const refusal = new LogRefusal({ status: 503, code: "down", message: "the log is down" });
  const log = await servedLog({
    wrap: (api) => ({
      ...api,
      append: (envelopes) => (isDown ? Promise.reject(refusal) : api.append(envelopes)),
    }),
  });
  const setup = await testDirectory(log);
  const service = await startService(setup);
  for (const id of "abc") await service.ask(`pay ${id}`);
  service.child.stdin.end();
  expect(await service.exited).toEqual([0, null]);
  expect(service.output.stderr).toMatch(/^sello: receipts for \S+ stay in the outbox.*\n$/);

  const outbox = (...words: string[]) => sello(["outbox", ...words, "--dir", setup.dir]);
  expect(await outbox("publish", "--timeout", "1")).toMatchObject({
    code: 4,
    stdout: expect.stringContaining("waiting  3 receipts"),
  });
  isDown = false;
  expect(await outbox("publish")).toMatchObject({ code: 0, stdout: expect.stringContaining("empty") });
  expect(await setup.receipts()).toHaveLength(3);
});

describe("a journal", () => {
  const checksummed = (json: string) => `${crc32(json).toString(16).padStart(8, "0")} ${json}\n`;

  async function killedWith(ids: string) {
    const setup = await testNotary({ log: await servedLog() });
    const outbox = join(setup.dir, "other");
    const service = await startService(setup, { env: { SELLO_OUTBOX: outbox } });
    for (const id of ids) await service.ask(`begin ${id}`);
    await service.kill();
    const path = join(outbox, readdirSync(outbox).find((name) => name.endsWith(".journal")) as string);
    return { ...setup, outbox, path, bytes: readFileSync(path) };
  }

  test("whose last write was cut short gives up the rest, with no alarm", async () => {
    const { open, outbox, path, bytes, receipts, errors } = await killedWith("abc");
    writeFileSync(path, bytes.fill(0, bytes.lastIndexOf("\n") - 50));
    await (await open({ outbox })).flush();
    expect(await receipts()).toHaveLength(2);
    expect(errors).toEqual([]);
  });

  test("with a damaged line gives up the others, and is kept and reported", async () => {
    const { open, outbox, path, bytes, report, errors } = await killedWith("abc");
    writeFileSync(path, bytes.fill("!", 200, 201));
    await (await open({ outbox })).flush();
    expect((await report()).events).toHaveLength(2);
    expect(errors).toMatchObject([{ code: "outbox-damaged" }]);
    expect((await inspectOutbox(outbox)).damaged).toHaveLength(1);
  });

  test("with a line of the wrong shape gives up the others, and is kept whole and reported", async () => {
    const { open, outbox, path, bytes, report, errors } = await killedWith("abc");
    const written = Buffer.concat([Buffer.from(checksummed('{"put":[{"id":0}]}')), bytes]);
    writeFileSync(path, written);
    expect(await sello(["outbox", "--outbox", outbox])).toMatchObject({
      code: 3,
      stdout: expect.stringContaining(`damaged  ${path}`),
    });
    await (await open({ outbox })).flush();
    expect((await report()).events).toHaveLength(3);
    const [copy] = (await inspectOutbox(outbox)).damaged;
    expect(readFileSync(copy).equals(written)).toBe(true);
    expect(errors).toMatchObject([{ name: "SelloError", code: "outbox-damaged" }]);
    expect(errors[0].message).toContain("line 1 has a good checksum but is not a record");
    expect(errors[0].message).toContain(copy);
  });

  const entry = { id: 2, at: 0, log: "log", envelope: "AA==" };
  test.each([
    "{",
    "null",
    "[]",
    "{}",
    '{"put":1}',
    '{"put":[null]}',
    '{"done":1}',
    '{"done":[1,"2"]}',
    ...[
      { id: "2" },
      { at: null },
      { log: 1 },
      { envelope: 1 },
      { envelope: "!" },
      { running: 1 },
      { refusal: {} },
    ].map((flaw) => JSON.stringify({ put: [entry, { ...entry, ...flaw }], done: [1] })),
  ])("takes no part of the line %s", (json) => {
    const sound = checksummed(JSON.stringify({ put: [{ ...entry, id: 1 }] }));
    expect(replay(Buffer.from(sound + checksummed(json)))).toMatchObject({
      entries: [{ id: 1 }],
      damage: expect.stringContaining("line 2 has a good checksum"),
    });
  });

  test("that is deleted under a live notary takes no more calls", async () => {
    const setup = await testNotary({ log: await servedLog() });
    const outbox = join(setup.dir, "other");
    const service = await startService(setup, { env: { SELLO_OUTBOX: outbox } });
    for (const line of ["pay a", "flush all"]) await service.ask(line);
    rmSync(outbox, { recursive: true });
    await service.ask("begin b");
    await service.kill();
    await (await setup.open({ outbox })).flush();
    expect(await setup.receipts()).toMatchObject([{ status: "success" }, { outcome: "interrupted" }]);
  });
});

describe("a full disk", () => {
  test("refuses a call before it runs", async () => {
    const setup = await testDirectory(await servedLog());
    const service = await startService(setup, { maxFileBlocks: 8 });
    expect(await service.ask("pay a")).toBe("outbox-unwritable");
    expect(effectsIn(setup.dir)).toEqual([]);
    expect(service.output.stderr).toContain("EFBIG");
  });

  test("still has room for the calls that began, and leaves no gap", async () => {
    const setup = await testDirectory(await servedLog());
    const service = await startService(setup, { maxFileBlocks: 200 });
    const begun: string[] = [];
    while ((await service.ask(`begin ${begun.length}`)) === "done") begun.push(`${begun.length}`);
    expect(await service.ask("begin later")).toBe("done");
    // This one outgrows what was reserved for it, so its answer is not a success.
    expect(await service.ask("swell 0")).toBe("receipt-not-stored");
    for (const id of [...begun.slice(1), "later"]) expect(await service.ask(`finish ${id}`)).toBe("done");
    await service.kill();

    expect(await sello(["outbox", "publish", "--dir", setup.dir])).toMatchObject({ code: 0 });
    const rows = await setup.receipts();
    expect(rows).toHaveLength(begun.length + 1);
    expect(rows.filter(({ status }) => status !== "success")).toMatchObject([
      { inputHash: hashHex("0"), outcome: "interrupted" },
    ]);
  });
});
