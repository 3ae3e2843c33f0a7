import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { type LogApi, LogRefusal } from "../../src/client/log-api.ts";
import { withKey } from "../../src/identity/registry.ts";
import { EMPTY_REGISTRY, type Notary } from "../../src/index.ts";
import { inspectOutbox } from "../../src/service/outbox/folder.ts";
import { servedLog, testLog } from "../support/logs.ts";
import { hashHex, SERVICE, testNotary } from "../support/notaries.ts";
import { sello } from "../support/processes.ts";

const PATIENT = { timeout: 30_000 };
const pay = (notary: Notary, token: string, input: unknown = 1) =>
  notary.wrap("pay", () => "ok")(input, { token });
const down = () => Promise.reject(new Error("down"));
const journalsIn = (dir: string) =>
  readdirSync(join(dir, "outbox")).filter((name) => name.endsWith(".journal"));

/** A notary whose log answers as `append` is told to, and honestly otherwise. */
async function withFaults(options = {}) {
  const log = await testLog();
  const append = vi.fn<LogApi["append"]>(log.api.append);
  const setup = await testNotary({ log, connect: () => ({ ...log.api, append }), ...options });
  return { ...setup, append, honest: log.api.append };
}

describe("a receipt stays in the outbox", () => {
  test.for([403, 404, 429, 503])("when the whole request gets a %i", async (status) => {
    const { notary, token, append, receipts, errors } = await withFaults();
    append.mockRejectedValueOnce(new LogRefusal({ status, code: "http-error", message: "no" }));
    await pay(notary, token);
    expect(await receipts()).toHaveLength(1);
    expect(errors).toMatchObject([{ code: "http-error" }]);
    expect(notary.status()).toMatchObject({ refused: 0, logs: [{ lastError: undefined }] });
  });

  test("until its proof verifies, and is one entry however often it is sent", async () => {
    const { notary, token, append, honest, receipts, errors } = await withFaults();
    append.mockImplementationOnce(async (envelopes) => ({ ...(await honest(envelopes)), proof: null }));
    append.mockImplementationOnce(async (envelopes) => ({
      ...(await honest(envelopes)),
      results: [{ index: 0, time: 1 }],
    }));
    await pay(notary, token);
    expect(await receipts()).toHaveLength(1);
    expect(errors.map(({ code }) => code)).toEqual(["quorum-unavailable", "inclusion-invalid"]);
  });

  test("for as long as Retry-After says, even through a flush", async () => {
    const { notary, token, append } = await withFaults();
    append.mockRejectedValueOnce(
      new LogRefusal({ status: 429, code: "slow", message: "", retryAfterMs: 600_000 }),
    );
    await pay(notary, token);
    await expect.poll(() => notary.status().logs[0]?.lastError?.code, PATIENT).toBe("slow");
    await pay(notary, token);
    const { depth, oldestAgeMs } = await notary.flush(400);
    expect([depth, oldestAgeMs >= 390, append.mock.calls.length]).toEqual([2, true, 1]);
  });

  test("through a close, for the next notary", async () => {
    const { notary, token, append, open, receipts, errors, dir } = await withFaults();
    append.mockImplementation(() => new Promise(() => {}));
    await pay(notary, token);
    await notary.close(50);
    expect(errors).toMatchObject([{ code: "outbox-not-empty" }]);
    await expect(pay(notary, token)).rejects.toMatchObject({ code: "notary-closed", status: 503 });
    append.mockReset();
    await (await open()).close();
    expect(await receipts()).toHaveLength(1);
    expect(journalsIn(dir)).toEqual([]);
  });
});

test("batches shrink until a proxy takes them", async () => {
  const { notary, token, append, honest, receipts } = await withFaults();
  const tooLarge = new LogRefusal({ status: 413, code: "http-error", message: "" });
  append.mockImplementation((envelopes) =>
    envelopes.length > 10 ? Promise.reject(tooLarge) : honest(envelopes),
  );
  await Promise.all(Array.from({ length: 30 }, (_, i) => pay(notary, token, i)));
  expect(await receipts()).toHaveLength(30);
});

test("a full outbox refuses calls before they run, and burns no number", async () => {
  const { notary, token, append, receipts } = await withFaults({ maxPendingBytes: 1000 });
  append.mockImplementation(down);
  for (const i of [1, 2]) await pay(notary, token, i);
  const handler = vi.fn();
  await expect(notary.wrap("pay", handler)(3, { token })).rejects.toMatchObject({
    code: "outbox-full",
    status: 503,
  });
  expect(handler).not.toHaveBeenCalled();
  append.mockReset();
  await notary.flush();
  await pay(notary, token, 4);
  expect(await receipts()).toMatchObject([{ seq: 1 }, { seq: 2 }, { seq: 3, inputHash: hashHex(4) }]);
});

test("a receipt under a key that the log has yet to hear of is published once it has", async () => {
  let registry = EMPTY_REGISTRY;
  const log = await servedLog({ registry: { current: async () => registry } });
  const { notary, token, keys, errors, receipts } = await testNotary({ log });
  await pay(notary, token, 1);
  await expect.poll(() => errors[0]?.code, { timeout: 30_000 }).toBe("kid-unknown");
  registry = withKey(registry, SERVICE, keys.service);
  expect(await receipts()).toHaveLength(1);
});

test("a receipt that is refused for good is kept, blocks nothing, and can be retried", async () => {
  let registry = EMPTY_REGISTRY;
  const log = await servedLog({ registry: { current: async () => registry } });
  const { notary, token, dir, keys, errors, receipts } = await testNotary({ log });
  registry = withKey(EMPTY_REGISTRY, SERVICE, { ...keys.root, kid: keys.service.kid });
  await pay(notary, token, 1);
  expect(await notary.flush()).toMatchObject({ depth: 0, refused: 1 });
  expect(errors).toMatchObject([{ code: "receipt-refused" }]);
  registry = withKey(EMPTY_REGISTRY, SERVICE, keys.service);
  await pay(notary, token, 2);
  expect(await notary.flush()).toMatchObject({ depth: 0, refused: 1 });

  const shown = await sello(["outbox", "--json", "--dir", dir]);
  expect([shown.code, JSON.parse(shown.stdout).refused]).toMatchObject([
    3,
    [{ code: "signature-invalid", count: 1 }],
  ]);
  expect(await sello(["outbox", "retry", "--dir", dir])).toMatchObject({ code: 0 });
  expect(await receipts()).toHaveLength(2);
});

test("notaries that share a folder send each receipt once, a closed one's included", async () => {
  const { notary, token, append, open, receipts } = await withFaults();
  const [second, third] = [await open(), await open()];
  const closed = await open({ connect: () => ({ append: down }) as never });
  await Promise.all([notary, second, third, closed].map((each, i) => pay(each, token, i)));
  await closed.close(0);
  await Promise.all([notary, second, third].map((each) => each.flush()));
  expect(await receipts()).toHaveLength(4);
  expect(append.mock.calls.flatMap(([envelopes]) => envelopes)).toHaveLength(4);
});

test("close waits for a running call, and one that outlasts it is not taken for interrupted", async () => {
  const { notary, token, open, receipts, dir } = await testNotary();
  const awaited = await notary.begin({ token, actionType: "awaited" });
  await Promise.all([notary.close(30_000), awaited.finish({ status: "success" })]);
  expect(await receipts()).toHaveLength(1);

  const [second, sibling] = [await open(), await open()];
  const overdue = await second.begin({ token, actionType: "overdue" });
  await second.close(0);
  await sibling.flush();
  await overdue.finish({ status: "success" });
  await expect.poll(async () => (await inspectOutbox(join(dir, "outbox"))).notaries, PATIENT).toBe(1);
  await sibling.flush();
  expect(await receipts()).toMatchObject([{ status: "success" }, { status: "success" }]);
});

describe("with two logs", () => {
  async function twoLogs(options = {}) {
    const a = await testLog({ url: "https://a.test/api" });
    const b = await testLog({ url: "https://b.test/api" });
    const appendB = vi.fn(b.api.append);
    const policy = { ...a.policy, logs: [...a.policy.logs, ...b.policy.logs] };
    const connect = ({ url }: { url: string }) => (url === a.url ? a.api : { ...b.api, append: appendB });
    return { ...(await testNotary({ log: { policy, connect }, ...options })), a, b, appendB };
  }

  test("a call goes to those that its token names, or to both, and is one event", async () => {
    const { notary, token, issue, report, a, b } = await twoLogs();
    const onlyB = issue({ logs: [b.url, "https://elsewhere.test/api"] });
    for (const [each, urls] of [
      [token, [a.url, b.url]],
      [onlyB, [b.url]],
    ] as const) {
      await pay(notary, each);
      const { events } = await report([each]);
      expect(events).toMatchObject([{ count: 1 }]);
      expect(events[0]?.receipts.map(({ log }) => log).sort()).toEqual(urls);
    }
  });

  test("a dead one neither holds up the other nor keeps its journals on disk", async () => {
    const { notary, token, issue, receipts, dir, a, appendB, open } = await twoLogs();
    appendB.mockImplementation(down);
    const onlyA = issue({ logs: [a.url] });
    const large = notary.wrap("large", () => "ok");
    for (let round = 0; round < 3; round++) {
      await pay(notary, token, round);
      await Promise.all(
        Array.from({ length: 100 }, (_, i) => large(i, { token: onlyA, fields: { pad: "x".repeat(8000) } })),
      );
    }
    await pay(notary, token, 3);
    await expect.poll(() => notary.status().logs.map(({ depth }) => depth), PATIENT).toEqual([0, 4]);
    await expect.poll(() => notary.flush(0).then(() => journalsIn(dir).length), PATIENT).toBe(1);
    await notary.close(0);
    appendB.mockReset();
    await (await open()).flush();
    expect(await receipts([token])).toHaveLength(8);
  });

  test("a notary that trusts only one leaves the other's receipts for a notary that can send them", async () => {
    const { notary, token, receipts, a, appendB, open, errors } = await twoLogs();
    appendB.mockImplementation(down);
    await pay(notary, token);
    await notary.close(0);
    await (await open({ policy: a.policy })).close();
    expect(errors.map(({ code }) => code)).toContain("log-not-in-policy");
    appendB.mockReset();
    await (await open()).flush();
    expect(await receipts()).toHaveLength(2);
  });
});

test("the outbox records its format, and a newer one is refused", async () => {
  const { dir, open } = await testNotary();
  expect(readFileSync(join(dir, "outbox/FORMAT"), "utf8")).toBe("sello outbox store 1\n");
  mkdirSync(join(dir, "newer"));
  writeFileSync(join(dir, "newer/FORMAT"), "sello outbox store 2\n");
  await expect(open({ outbox: join(dir, "newer") })).rejects.toMatchObject({ code: "store-format" });
  expect(await sello(["outbox", "--outbox", join(dir, "absent")])).toMatchObject({ code: 2 });
});

test("a call that is still running is no gap, and is numbered when it ends", async () => {
  const { notary, token, receipts } = await testNotary();
  const long = await notary.begin({ token, actionType: "long" });
  await pay(notary, token, 1);
  expect(await receipts()).toMatchObject([{ actionType: "pay", seq: 1 }]);
  await long.finish({ status: "success" });
  expect(await receipts()).toMatchObject([{ seq: 1 }, { actionType: "long", seq: 2 }]);
});

test("calls that began in different journals and end together are numbered without a gap", async () => {
  const { notary, token, receipts, dir } = await testNotary();
  const fields = { padding: "x".repeat(8000) };
  const calls = [];
  for (let i = 0; i < 300; i++) calls.push(await notary.begin({ token, actionType: `${i}`, fields }));
  expect(readdirSync(join(dir, "outbox")).filter((name) => name.includes("journal")).length).toBeGreaterThan(
    1,
  );
  await Promise.all(calls.toReversed().map((call) => call.finish({ status: "success" })));
  expect((await receipts()).map(({ seq }) => seq)).toEqual(calls.map((_, i) => i + 1));
});
