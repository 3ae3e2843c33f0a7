import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { httpLog } from "../../src/client/http-log.ts";
import type { LogApi, Placement } from "../../src/client/log-api.ts";
import { publish } from "../../src/client/publish.ts";
import { tileHashReader } from "../../src/client/tile-reader.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { proveConsistency, verifyConsistency } from "../../src/tlog/merkle.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import { logProcesses } from "../support/log-processes.ts";
import { sello } from "../support/processes.ts";
import { envelope, envelopes, provenLookup } from "./fixtures.ts";

const PATIENT = { timeout: 30_000 };

/** Writers that resend whatever was not answered, and remember all that they were told. */
function startWriters(clients: LogApi[]) {
  const reference = randomBytes(32);
  const acknowledged: (Placement & { envelope: Uint8Array })[] = [];
  const notes = new Set<string>();
  let isWriting = true;
  const writers = clients.map(async (client) => {
    for (let batch = envelopes(5, { reference }); isWriting || batch.length > 0; ) {
      const reply = await client.append(batch).catch(() => new Promise<void>((wake) => setTimeout(wake, 50)));
      if (!reply) continue;
      acknowledged.push(
        ...batch.map((bytes, i) => ({ ...(reply.results[i] as Placement), envelope: new Uint8Array(bytes) })),
      );
      if (reply.proof) notes.add(reply.proof.checkpoint);
      batch = isWriting ? envelopes(5, { reference }) : [];
    }
  });
  return {
    async progress() {
      const before = notes.size;
      await expect.poll(() => notes.size, PATIENT).toBeGreaterThan(before + 8);
    },
    /** Each acknowledged receipt is there once, where it was said to be, and all checkpoints tell one history. */
    async stopAndCheck(log: TrustedLog) {
      isWriting = false;
      await Promise.all(writers);
      await publish(clients[0], log, [envelope()]);
      const { checkpoint, receipts } = await provenLookup(clients[0], log, reference);
      expect(receipts).toMatchObject(acknowledged.sort((a, b) => a.index - b.index));
      const read = tileHashReader(clients[0], checkpoint.size);
      for (const note of notes) {
        const old = verifyWitnessedCheckpoint(note, log);
        expect(
          verifyConsistency(old, checkpoint, await proveConsistency(old.size, checkpoint.size, read)),
        ).toBe(true);
      }
    },
  };
}

test("kill -9 of the log and of its witness, under load, loses and doubles nothing", async () => {
  const { client, policy, witness, log: first } = await logProcesses({ args: ["--open", "--bits", "8"] });
  const writers = startWriters([client, client, client]);
  let log = first;
  for (let kills = 0; kills < 3; kills++) {
    await writers.progress();
    await log.kill();
    log = await log.restart();
  }
  await writers.progress();
  await witness.kill();
  await witness.restart();
  await writers.progress();
  await writers.stopAndCheck(policy.logs[0]);
  expect(log.output.stderr).not.toContain("witness-conflict");
}, 120_000);

test("two processes on one folder make one log, and each serves what the other took", async () => {
  const { client, policy, log, startLog } = await logProcesses({ args: ["--open", "--bits", "8"] });
  const twin = await startLog();
  const writers = startWriters([client, httpLog(twin), client, httpLog(twin)]);
  for (let i = 0; i < 4; i++) await writers.progress();
  await writers.stopAndCheck(policy.logs[0]);

  const reference = randomBytes(32);
  const sent = envelope({ reference });
  const placed = await publish(client, policy.logs[0], [sent]);
  expect((await provenLookup(httpLog(twin), policy.logs[0], reference)).receipts).toMatchObject(placed);
  expect(await publish(httpLog(twin), policy.logs[0], [sent])).toEqual(placed);
  expect(log.output.stderr + twin.output.stderr).toBe("");
}, 120_000);

test("the log stops cleanly on SIGTERM, and will not start wrongly", async () => {
  const { client, policy, log, dir } = await logProcesses();
  await publish(client, policy.logs[0], [envelope()]);
  expect(await log.kill("SIGTERM")).toMatchObject({ code: 0, stderr: "" });

  const serve = (...args: string[]) => sello(["log", "serve", "--dir", dir, "--port", "0", ...args]);
  const elsewhere = join(dir, "elsewhere");
  const [otherBits, noRegistry] = await Promise.all([
    serve("--open", "--bits", "9"),
    serve("--store", elsewhere),
  ]);
  expect(otherBits).toMatchObject({ code: 2, stderr: expect.stringContaining("an index of 16 bits, not 9") });
  expect(noRegistry).toMatchObject({ code: 2, stderr: expect.stringContaining("root.pub.json") });
  expect(existsSync(elsewhere)).toBe(false);
});
