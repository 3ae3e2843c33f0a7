import { expect, onTestFinished, test, vi } from "vitest";
import { createWitness, memoryWitnessStore, type WitnessOptions } from "../../log-server/witness/witness.ts";
import type { TileSource } from "../../src/client/log-api.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { FAULTS, TIME, type TiledLog, tiledLog } from "../audit/tiled-log.ts";

const key = signingKey("witness.test/auditor");

function auditorOf(log: TiledLog, options: Partial<WitnessOptions> = {}) {
  const witness = createWitness({
    key,
    logs: [log.trusted],
    store: memoryWitnessStore(),
    audit: () => log.source,
    ...options,
  });
  onTestFinished(witness.close);
  /** Asks until the replay has caught up, however slow the machine. */
  async function ask(request: string) {
    for (;;) {
      const reply = await witness.addCheckpoint(request);
      if (!reply.body.startsWith("auditor-behind")) return reply;
    }
  }
  return { ...witness, ask };
}

test.each(Object.entries(FAULTS))(
  "%s passes a plain witness, but not an auditor, which stays sound",
  async (code, spoil) => {
    let log = tiledLog().batch(300);
    const onRefusal = vi.fn();
    const audit = (): TileSource => ({ ...log.source, tile: (tile) => log.source.tile(tile) });
    const { ask } = auditorOf(log, { audit, onRefusal });
    expect((await ask(await log.request(0))).status).toBe(200);
    spoil(log);
    expect((await auditorOf(log, { audit: undefined }).ask(await log.request(0))).status).toBe(200);
    for (let i = 0; i < 2; i++)
      expect(await ask(await log.request(302))).toMatchObject({
        status: 422,
        body: expect.stringMatching(`^${code}: leaf 303 `),
      });
    expect(onRefusal.mock.calls.filter(([, reason]) => reason.code === code)).toHaveLength(1);

    log = tiledLog(log.key)
      .batch(300)
      .batch(5, TIME + 1);
    expect((await ask(await log.request(302))).status).toBe(200);
  },
);

test("an empty log has no index to vouch for", async () => {
  const log = tiledLog();
  expect((await auditorOf(log).ask(await log.request(0))).status).toBe(422);
});

test("a damaged or missing tile is no fault of the log's, and costs no progress", async () => {
  const log = tiledLog().batch(300);
  const { ask } = auditorOf(log);
  await ask(await log.request(0));
  const request = await log.batch(3).request(302);
  const mend = log.damage("tile/entries/001.p/50");
  expect(await ask(request)).toMatchObject({
    status: 503,
    body: expect.stringMatching(/^tiles-inconsistent/),
  });
  log.files.delete("tile/entries/001.p/50");
  expect(await ask(request)).toMatchObject({ status: 503, body: expect.stringMatching(/^tile-missing/) });
  mend();
  log.reads.length = 0;
  expect((await ask(request)).status).toBe(200);
  expect(log.reads).toEqual(["tile/entries/001.p/50"]);
});

test("a small step reads one bundle and writes no snapshot; a forged, inconsistent or repeated checkpoint reads nothing", async () => {
  const log = tiledLog().batch(300);
  const store = memoryWitnessStore();
  const put = vi.spyOn(store, "put");
  const { ask } = auditorOf(log, { store });
  await ask(await log.request(0));
  log.reads.length = 0;
  expect((await ask(await tiledLog().batch(400).request(302))).status).toBe(403);
  expect((await ask(await tiledLog(log.key).batch(400).request(302))).status).toBe(422);
  expect((await ask(await log.request(302))).status).toBe(200);
  expect((await ask(await log.batch(5).request(302))).status).toBe(200);
  expect(log.reads).toEqual(["tile/entries/001.p/52"]);
  expect(put).not.toHaveBeenCalled();
});

test("a leaf from the future passes once its time has come", async () => {
  const log = tiledLog().batch(1);
  let now = TIME - 61_000;
  const { ask } = auditorOf(log, { now: () => now });
  expect((await ask(await log.request(0))).status).toBe(422);
  now = TIME;
  expect((await ask(await log.request(0))).status).toBe(200);
});

test("far behind, it answers 503, catches up unasked, and keeps its progress through a crash and a stop", async () => {
  const log = tiledLog().batch(10);
  const old = await log.request(0);
  const request = await log.batch(56_000).request(0);
  const store = memoryWitnessStore();
  const put = vi.spyOn(store, "put");
  let open = () => {};
  const gate = new Promise<void>((resolve) => {
    open = resolve;
  });
  const slow: TileSource = { ...log.source, tile: (tile) => gate.then(() => log.source.tile(tile)) };
  const first = auditorOf(log, { store, audit: () => slow });
  expect(await first.addCheckpoint(request)).toMatchObject({
    status: 503,
    body: expect.stringMatching(/^auditor-behind/),
  });
  open();
  await expect.poll(() => put.mock.calls.length, { timeout: 40_000 }).toBe(1);
  expect((await first.ask(old)).body).toMatch(/^checkpoint-superseded/);

  log.reads.length = 0;
  const second = auditorOf(log, { store });
  expect((await second.ask(request)).status).toBe(200);
  expect(log.reads[0]).toBe("tile/entries/208");
  await second.close();

  log.reads.length = 0;
  expect((await auditorOf(log, { store }).ask(await log.batch(1).request(56_013))).status).toBe(200);
  expect(log.reads).toEqual(["tile/entries/218.p/207"]);
});
