import { expect, onTestFinished, test, vi } from "vitest";
import { createStanding } from "../../log-server/standing.ts";
import type { LogStore } from "../../log-server/store/log-store.ts";
import { memoryLogStore } from "../../log-server/store/memory.ts";
import { linkWitness } from "../../log-server/witness-link.ts";
import { publish } from "../../src/client/publish.ts";
import { utf8 } from "../../src/crypto/bytes.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { appendLeafHash } from "../../src/tlog/frontier.ts";
import { hashLeaf } from "../../src/tlog/merkle.ts";
import { cosignNote, parseNote } from "../../src/tlog/note.ts";
import { parseVkey } from "../../src/tlog/note-key.ts";
import { parseCosignRequest } from "../../src/tlog/witness-protocol.ts";
import { publicJson } from "../support/public-data.ts";
import { envelope, provenLookup } from "./fixtures.ts";
import { DOWN, gate, PATIENT, rig, START } from "./rig.ts";

const textOf = (request: string) => parseNote(parseCosignRequest(request).note).text;

test("a policy that can witness nothing, or lists another key for the log, is refused", async () => {
  const refused = (message: string) => ({
    code: "policy-invalid",
    message: expect.stringContaining(message),
  });
  await expect(rig({ rules: "quorum none" }).open()).rejects.toMatchObject(refused("quorum none"));
  await expect(rig().open({ connectWitness: undefined })).rejects.toMatchObject(
    refused("too few witnesses a URL"),
  );
  await expect(rig().open({ policy: rig().policy })).rejects.toMatchObject(refused("another key"));
});

test("a silent witness delays nothing, is sent one request, and has its late cosignature merged in", async () => {
  const { open, witnesses, honest, trusted, verify } = rig();
  const silence = gate();
  witnesses.w1 = vi.fn((request) => silence.opened.then(() => honest.w1(request)));
  const log = await open();
  for (let i = 0; i < 5; i++)
    expect(await publish(log, trusted, [envelope()])).toMatchObject([{ index: 2 * i + 1 }]);
  expect(witnesses.w1).toHaveBeenCalledTimes(1);
  silence.open();
  await expect
    .poll(async () => verify(await log.checkpoint()).cosigners, PATIENT)
    .toEqual(["w1", "w2", "w3"]);
  expect(witnesses.w1).toHaveBeenCalledTimes(2);
  expect(verify(await log.checkpointCovering(9)).cosigners).toHaveLength(3);
});

test("without a quorum the log stores, shows only the older witnessed tree, and catches up unasked", async () => {
  const { open, witnesses, honest, trusted, codes } = rig();
  const log = await open({ quorumWaitMs: 100 });
  await vi.waitFor(() => log.checkpoint(), PATIENT);
  const reference = randomBytes(32);
  await log.append([envelope({ reference })]);
  await expect.poll(() => log.checkpoint(), PATIENT).toContain("\n3\n");
  Object.assign(witnesses, { w1: DOWN, w2: DOWN });
  for (const index of [3, 5]) {
    expect(await log.append([envelope({ reference })])).toEqual({
      results: [{ index, time: START }],
      proof: null,
    });
  }
  expect(await provenLookup(log, trusted, reference)).toMatchObject({
    checkpoint: { size: 3 },
    receipts: [{ index: 1 }],
  });
  await expect(log.lookup({ reference, size: 7 })).rejects.toMatchObject({ code: "size-unwitnessed" });
  expect(await log.checkpointCovering(3)).toBeUndefined();
  expect(await log.tile({ level: 0, index: 0, width: 7 })).toHaveLength(7 * 32);
  expect(codes()).toEqual(["witness-refused", "witness-refused"]);

  witnesses.w1 = honest.w1;
  await expect
    .poll(async () => (await provenLookup(log, trusted, reference)).receipts, PATIENT)
    .toHaveLength(3);
});

test("a checkpoint is not witnessed before a quorum, nor under a policy that now asks for more", async () => {
  const { open, witnesses, policy, honest } = rig();
  Object.assign(witnesses, { w2: DOWN, w3: DOWN });
  const log = await open({ quorumWaitMs: 50 });
  await expect(log.checkpoint()).rejects.toMatchObject({ status: 503, code: "quorum-unavailable" });
  witnesses.w2 = honest.w2;
  await vi.waitFor(() => log.checkpoint(), PATIENT);
  await log.close();
  const stricter = await open({ quorumWaitMs: 50, policy: { ...policy, quorum: policy.witnesses[2] } });
  await expect(stricter.lookup({ reference: randomBytes(32) })).rejects.toMatchObject({
    code: "quorum-unavailable",
  });
});

test("a witness's reply counts only for its own valid line", async () => {
  const { open, witnesses, honest, keys, codes } = rig({ rules: "quorum w1" });
  const ok = (body: string) => ({ status: 200, contentType: "text/plain", body });
  const stranger = (request: string) => cosignNote(textOf(request), signingKey("stranger.test"), START);
  witnesses.w1 = async (request) => ok(stranger(request) + (await honest.w1(request)).body);
  witnesses.w2 = async () => ok(cosignNote("another text\n", keys.w2, START));
  witnesses.w3 = async (request) => ok(cosignNote(textOf(request), keys.w2, START));
  const { signatures } = parseNote(await (await open()).checkpoint());
  expect(signatures.map(({ name }) => name)).toEqual(["log.test/api", "witness.test/w1"]);
  await expect.poll(codes, PATIENT).toEqual(["cosignature-invalid", "cosignature-invalid"]);
});

test.each([
  ["holds more than the log", { status: 409, contentType: "text/x.tlog.size", body: "99\n" }],
  ["gives a 409 with no size", { status: 409, contentType: "text/plain", body: "1\n" }],
  ["rejects the proof", { status: 422, contentType: "text/plain", body: "bad" }],
])("a witness that %s raises an alarm, and cannot stop the log alone", async (_, reply) => {
  const { open, witnesses, trusted, codes } = rig();
  witnesses.w3 = async () => reply;
  expect(await publish(await open(), trusted, [envelope()])).toMatchObject([{ index: 1 }]);
  await expect.poll(codes, PATIENT).toEqual(["witness-conflict"]);
});

test("an idle log is cosigned again each minute and at start, and its kept checkpoints stay as they were", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { open, clock, verify } = rig();
  const log = await open();
  await log.append([envelope()]);
  await log.append([envelope()]);
  clock.time += 60_000;
  await log.append([envelope()]);
  clock.time += 60_000;
  await vi.advanceTimersByTimeAsync(60_000);
  expect(verify(await log.checkpoint())).toMatchObject({ size: 7, asOf: START + 120_000 });
  vi.useRealTimers();
  await log.close();

  clock.time += 60_000;
  const again = await open();
  await expect.poll(async () => verify(await again.checkpoint()).asOf, PATIENT).toBe(START + 180_000);
  expect(verify(await again.checkpointCovering(1))).toMatchObject({ size: 5, witnessedAt: START });
  expect(verify(await again.checkpointCovering(5))).toMatchObject({ size: 7, asOf: START + 60_000 });
});

test("a lookup waits for auditors outside the quorum, an append does not, and neither waits for dead ones", async () => {
  const { open, witnesses, honest, trusted, verify } = rig({ rules: "group auditors all w3\nquorum w1" });
  const log = await open();
  await expect.poll(async () => verify(await log.checkpoint()).audited, PATIENT).toBe(true);
  const audit = gate();
  witnesses.w3 = (request) => audit.opened.then(() => honest.w3(request));
  const reference = randomBytes(32);
  expect(verify((await log.append([envelope({ reference })])).proof.checkpoint).audited).toBe(false);
  const lookup = provenLookup(log, trusted, reference);
  setImmediate(audit.open);
  expect(await lookup).toMatchObject({ checkpoint: { size: 3, audited: true } });

  witnesses.w3 = DOWN;
  await log.append([envelope({ reference })]);
  expect(await provenLookup(log, trusted, reference)).toMatchObject({
    checkpoint: { size: 5, audited: false },
  });
});

test("the log sends litewitness the recorded requests, and accepts its recorded replies", async (context) => {
  const { witnessVkey, exchanges } = publicJson(context, "tlog/witness-transcript.json");
  const store: LogStore = memoryLogStore();
  const frontier = { size: 0, hashes: [] };
  const leaves = Array.from({ length: 700 }, (_, i) => {
    const leaf = { bytes: utf8(`entry ${i}`), hashes: [] };
    appendLeafHash(frontier, hashLeaf(leaf.bytes), (_level, _index, hash) => leaf.hashes.push(hash));
    return leaf;
  });
  await store.commit({ start: 0, leaves });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const answered: string[] = [];
  const { note } = parseCosignRequest(exchanges[0].request);

  const lines: string[] = [];
  const witness = { name: "w1", key: parseVkey(witnessVkey) };
  const offer = linkWitness({
    witness,
    logKey: rig().trusted.key,
    standing: createStanding(witness, 1, () => {}),
    store,
    stopped: stop.signal,
    onProblem: (problem) => answered.push(String(problem)),
    async addCheckpoint(request) {
      const { desc, status, contentType, response } = exchanges.find(
        (exchange) => exchange.request === request,
      );
      answered.push(desc);
      return { status, contentType, body: response };
    },
  });
  for (const count of [1, 2]) {
    offer({
      size: 700,
      note,
      text: parseNote(note).text,
      overtaken() {},
      cosigned: (_, { line }) => lines.push(line),
    });
    await expect.poll(() => lines, PATIENT).toHaveLength(count);
  }
  expect(answered).toEqual(["stale old size", "600 to 700", "same size again"]);
  expect(lines[0]).toBe(exchanges.find(({ status }) => status === 200).response);
});
