import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type AuditOptions, openAudit } from "../../src/client/audit.ts";
import { openAuditStore } from "../../src/client/audit-store.ts";
import { utf8 } from "../../src/crypto/bytes.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { verifyFork } from "../../src/tlog/fork.ts";
import { cosignNote } from "../../src/tlog/note.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { tempDir } from "../support/temp-dir.ts";
import { FAULTS, TIME, type TiledLog, tiledLog, vkeyOf } from "./tiled-log.ts";

async function audit(log: TiledLog, folder = tempDir(), options: Partial<AuditOptions> = {}) {
  if (!log.files.has("checkpoint")) log.publish();
  const store = await openAuditStore(folder, log.trusted.key, "here");
  const run = await openAudit({ source: log.source, log: log.trusted, store, ...options });
  return run.pass().finally(run.close);
}
const fileIn = (folder: string, name: RegExp) =>
  join(folder, readdirSync(folder).find((file) => name.test(file)) ?? "");

/** Has a witness cosign the log as it stands, and returns the options that require that witness. */
function witnessed(log: TiledLog) {
  const witness = signingKey("witness.test");
  const { note, text } = log.head();
  log.files.set("checkpoint", utf8(note + cosignNote(text, witness, TIME)));
  return { log: parsePolicy(`log ${log.vkey}\nwitness w ${vkeyOf(witness, "witness")}\nquorum w`).logs[0] };
}

test("an auditor whose clock is slow does not accuse the log", async () => {
  const log = tiledLog().batch(3);
  const now = () => TIME - 3_600_000;
  expect((await audit(log, tempDir(), { now })).findings).toMatchObject([
    { code: "time-ahead", proven: false },
  ]);
  expect(await audit(log, tempDir(), { now, ...witnessed(log) })).toMatchObject({ audited: 5, findings: [] });
});

test.each(Object.entries(FAULTS))("%s is proven, and again on a second run", async (code, spoil) => {
  const log = spoil(tiledLog().batch(300));
  const folder = tempDir();
  for (let run = 0; run < 2; run++)
    expect((await audit(log, folder, witnessed(log))).findings).toMatchObject([
      { code, index: 303, proven: true },
    ]);
});

test("a damaged index leaf in a tile is not held against the log, nor kept", async () => {
  const log = tiledLog().batch(300);
  const folder = tempDir();
  log.publish();
  const mend = log.damage("tile/entries/001.p/46");
  expect((await audit(log, folder)).findings).toMatchObject([{ code: "tiles-inconsistent", proven: false }]);
  mend();
  expect(await audit(log, folder)).toMatchObject({ audited: 302, findings: [] });
});

test("a stopped audit goes on where it was, and reads nothing twice", async () => {
  const log = tiledLog().batch(5000);
  const folder = tempDir();
  const stopped = await audit(log, folder, { signal: AbortSignal.abort() });
  expect(stopped).toMatchObject({ audited: 4096, findings: [{ code: "interrupted" }] });
  log.reads.length = 0;
  expect(await audit(log, folder)).toMatchObject({ from: 4096, audited: 5002, receipts: 5000, findings: [] });
  expect(log.reads).toEqual(["016", "017", "018", "019.p/138"].map((name) => `tile/entries/${name}`));
});

test("progress is saved along the way, for an audit that is never closed", async () => {
  const log = tiledLog().batch(5000);
  log.publish();
  log.files.delete("tile/entries/017");
  const store = await openAuditStore(tempDir(), log.trusted.key, "here");
  let ticks = 0;
  await (
    await openAudit({ source: log.source, log: log.trusted, store, now: () => TIME + 5000 * ticks++ })
  ).pass();
  expect((await store.load())?.replay.size).toBe(4096);
});

test.each([5, 10, 400])(
  "another history of %i receipts is a fork, with evidence, and is not adopted",
  async (count) => {
    const log = tiledLog().batch(10);
    const folder = tempDir();
    await audit(log, folder);
    const other = tiledLog(log.key).batch(count, TIME + 1);
    other.publish();
    for (const [path, bytes] of log.files) if (!other.files.has(path)) other.files.set(path, bytes);
    expect((await audit(other, folder)).findings).toMatchObject([{ code: "log-forked", proven: true }]);
    const { smaller, larger } = verifyFork(
      JSON.parse(readFileSync(fileIn(folder, /fork/), "utf8")),
      log.trusted.key,
    );
    expect([smaller.size, larger.size]).toEqual([Math.min(12, count + 2), Math.max(12, count + 2)]);
    expect((await audit(log, folder)).findings).toEqual([]);
  },
);

test("an older copy, or a damaged hash tile, is no fork", async () => {
  const log = tiledLog().batch(10).batch(10);
  const folder = tempDir();
  await audit(log, folder);
  expect((await audit(tiledLog(log.key).batch(10), folder)).findings).toMatchObject([
    { code: "log-rolled-back", proven: false },
  ]);
  log.batch(1).publish();
  log.damage("tile/0/000.p/25");
  expect((await audit(log, folder)).findings).toMatchObject([{ code: "tiles-inconsistent", proven: false }]);
});

test("a checkpoint under another key makes it read nothing", async () => {
  const impostor = tiledLog().batch(3);
  impostor.publish();
  const report = await audit(tiledLog(), tempDir(), { source: impostor.source });
  expect(report.findings).toMatchObject([{ code: "checkpoint-unsigned", proven: false }]);
  expect(impostor.reads).toEqual([]);
});

test("verifying the tree alone does not count as having audited it", async () => {
  const log = (FAULTS["index-root-wrong"] ?? expect.unreachable())(tiledLog().batch(300));
  const folder = tempDir();
  expect(await audit(log, folder, { treeOnly: true })).toMatchObject({ audited: 306, findings: [] });
  expect((await audit(log, folder)).findings).toMatchObject([{ index: 303 }]);
});

test("damaged progress is redone, and a damaged checkpoint is reported", async () => {
  const log = tiledLog().batch(10);
  const folder = tempDir();
  await audit(log, folder);
  const path = fileIn(folder, /^[0-9a-f]{64}$/);
  writeFileSync(path, readFileSync(path).fill(1, 1000, 1001));
  expect(await audit(log, folder)).toMatchObject({ from: 0, audited: 12, findings: [] });
  writeFileSync(path, "");
  await expect(audit(log, folder)).rejects.toMatchObject({ code: "audit-state-damaged" });
});
