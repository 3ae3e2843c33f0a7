import { expect, onTestFinished, test, vi } from "vitest";
import type { LogStore } from "../../log-server/store/log-store.ts";
import { memoryLogStore } from "../../log-server/store/memory.ts";
import { witnessApp } from "../../log-server/witness/app.ts";
import { createWitness, memoryWitnessStore } from "../../log-server/witness/witness.ts";
import { publish } from "../../src/client/publish.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { listen } from "../../src/io/listen.ts";
import { formatCheckpoint, verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { cosignNote, parseNote, signNote } from "../../src/tlog/note.ts";
import { type AddCheckpoint, parseCosignRequest } from "../../src/tlog/witness-protocol.ts";
import { envelope, envelopes } from "./fixtures.ts";
import { DOWN, PATIENT, rig, START } from "./rig.ts";

const IMPATIENT = { quorumWaitMs: 100 };
const AHEAD = async () => ({ status: 409, contentType: "text/x.tlog.size", body: "99\n" });

/** A second store that gets every write until `stop`. */
function backUp(store: LogStore, writes = ["commit", "saveSigned", "saveWitnessed"]) {
  const backup = memoryLogStore();
  const running = new Set(writes);
  for (const name of writes) {
    const write = store[name];
    store[name] = async (value) => {
      if (running.has(name)) await backup[name](value);
      return write(value);
    };
  }
  return { backup, stop: (names = writes) => names.map((name) => running.delete(name)) };
}

/** Gives a witness a monitoring interface that shows this checkpoint. */
async function showing(witness: { url?: string }, note: string) {
  const listener = await listen(witnessApp({ kept: async () => note } as never));
  onTestFinished(() => listener.close());
  witness.url = listener.url;
}

test.each([
  ["an old backup", 2, 3],
  ["an emptied store", 2, 0],
  ["an emptied store, though the log had only its first leaf", 0, 0],
])("on %s the log signs nothing new and takes nothing, and says why", async (_, batches, signed) => {
  const { open, store, witnesses, honest, problems, trusted } = rig();
  const { backup, stop } = backUp(store);
  const log = await open();
  await log.checkpoint();
  for (let i = 0; i < batches; i++) await log.append([envelope()]).then(() => stop());
  await log.close();

  const sizes = new Set<number>();
  for (const name of Object.keys(witnesses)) {
    witnesses[name] = (request) => {
      sizes.add(verifyCheckpoint(parseCosignRequest(request).note, trusted.key).size);
      return honest[name](request);
    };
  }
  const old = signed ? backup : memoryLogStore();
  const restored = await open({ store: old, ...IMPATIENT });
  await expect
    .poll(() => problems.at(-1)?.message, PATIENT)
    .toMatch(/has seen \d leaves.*old backup or was emptied/);
  await expect(restored.append(envelopes(2))).rejects.toMatchObject({
    status: 503,
    code: "witness-conflict",
  });
  expect([[...sizes], await old.readSize()]).toEqual([[signed], signed || 1]);
});

test("a backup that has every leaf, but not the last checkpoint, goes on", async () => {
  const { open, store, trusted, problems } = rig();
  const { backup, stop } = backUp(store);
  const log = await open();
  await log.checkpoint();
  stop(["saveSigned", "saveWitnessed"]);
  await log.append([envelope()]);
  await log.close();
  expect(await publish(await open({ store: backup }), trusted, [envelope()])).toMatchObject([{ index: 3 }]);
  expect(problems).toEqual([]);
});

test("one witness outside the quorum stops the log if it shows the log's own signature", async () => {
  const { open, witnesses, policy, key, codes, problems, store } = rig();
  witnesses.w3 = AHEAD;
  await showing(
    policy.witnesses[2],
    signNote(formatCheckpoint({ origin: key.kid, size: 99, root: new Uint8Array(32) }), key),
  );
  const log = await open(IMPATIENT);
  await expect.poll(codes, PATIENT).toContain("log-behind");
  expect(problems[0].message).toMatch(/w3 holds a checkpoint of 99 leaves.*will not sign or append/);
  witnesses.w3 = DOWN;
  const size = await store.readSize();
  await expect(log.append([envelope()])).rejects.toMatchObject({ status: 503, code: "log-behind" });
  await expect(log.checkReady()).rejects.toMatchObject({ code: "log-behind" });
  expect(await store.readSize()).toBe(size);
});

test.each(["a forged checkpoint", "one that the store holds"])(
  "a witness that shows %s stops nothing",
  async (what) => {
    const { open, witnesses, policy, key, codes, trusted } = rig();
    const first = await open();
    const { proof } = await first.append([envelope()]);
    await first.close();
    const forged = signNote(
      formatCheckpoint({ origin: key.kid, size: 99, root: new Uint8Array(32) }),
      signingKey(key.kid),
    );
    witnesses.w3 = AHEAD;
    await showing(policy.witnesses[2], what === "a forged checkpoint" ? forged : proof.checkpoint);
    const log = await open();
    await expect.poll(codes, PATIENT).toEqual(["witness-conflict"]);
    expect(await publish(log, trusted, [envelope()])).toMatchObject([{ index: 3 }]);
  },
);

test("a liar that the quorum needs holds the log only until another witness is back", async () => {
  const { open, witnesses, honest, trusted } = rig();
  Object.assign(witnesses, { w2: DOWN, w3: AHEAD });
  const log = await open(IMPATIENT);
  const entry = envelope();
  await expect(log.append([entry])).rejects.toMatchObject({ status: 503 });
  witnesses.w2 = honest.w2;
  await expect.poll(() => publish(log, trusted, [entry]), PATIENT).toMatchObject([{ index: 1 }]);
});

test("a clock that leapt while the log was down dates nothing, even if no witness answers at start", async () => {
  const { open, clock, witnesses, honest, store } = rig();
  await open().then((log) => log.append([envelope()]).then(log.close));
  clock.logLead = 86_400_000;
  Object.assign(witnesses, { w1: DOWN, w2: DOWN, w3: DOWN });
  const log = await open(IMPATIENT);
  const attempt = () => log.append([envelope()]).catch(({ code }) => code);
  expect(await attempt()).toBe("quorum-unavailable");
  Object.assign(witnesses, honest);
  await expect.poll(attempt, PATIENT).toBe("clock-ahead");
  expect(await store.readSize()).toBe(3);
});

test("a clock that steps back dates nothing until it is mended", async () => {
  const { open, clock } = rig();
  const log = await open(IMPATIENT);
  await vi.waitFor(() => log.append([envelope()]), PATIENT);
  clock.logLead = -3_600_000;
  await expect(log.append([envelope()])).rejects.toMatchObject({ status: 503, code: "clock-behind" });
  clock.logLead = 0;
  expect((await log.append([envelope()])).results).toEqual([{ index: 3, time: START }]);
});

test.each([86_400_000, -86_400_000])("one witness whose clock is off by %i ms is outvoted", async (skew) => {
  const { open, witnesses, keys, trusted } = rig();
  witnesses.w1 = (async (request) => {
    const { text } = parseNote(parseCosignRequest(request).note);
    return { status: 200, contentType: "text/plain", body: cosignNote(text, keys.w1, START + skew) };
  }) satisfies AddCheckpoint;
  expect(await publish(await open(), trusted, [envelope()])).toEqual([{ index: 1, time: START }]);
});

test("a clock that was ahead when the log was made leaves no trace once it is mended", async () => {
  const { open, clock } = rig();
  clock.logLead = 365 * 86_400_000;
  const log = await open(IMPATIENT);
  await expect.poll(() => log.append([envelope()]).catch(({ code }) => code), PATIENT).toBe("clock-ahead");
  clock.logLead = 0;
  expect((await log.append([envelope()])).results).toEqual([{ index: 1, time: START }]);
});

test("a witness's unproven claim leaves the log ready, so that auditors can still reach it", async () => {
  const { open, witnesses, codes } = rig();
  Object.assign(witnesses, { w1: DOWN, w2: DOWN, w3: AHEAD });
  const log = await open(IMPATIENT);
  await expect.poll(codes, PATIENT).toContain("witness-conflict");
  await expect(log.checkReady()).resolves.toBeUndefined();
  await expect(log.append([envelope()])).rejects.toMatchObject({ status: 503, code: "witness-conflict" });
});

test("an auditor whose clock is slow is not reported as contradicting the store", async () => {
  const { open, witnesses, keys, policy, problems } = rig();
  const log = await open();
  const slow = createWitness({
    key: keys.w3,
    logs: policy.logs,
    store: memoryWitnessStore(),
    now: () => START - 3_600_000,
    audit: () => log,
  });
  onTestFinished(slow.close);
  witnesses.w3 = slow.addCheckpoint;
  await log.append([envelope()]);
  await expect.poll(() => problems.at(-1)?.message, PATIENT).toContain("time-ahead");
  expect(problems.at(-1).code).toBe("witness-refused");
});
