import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import type { LogApi } from "../../src/client/log-api.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { SelloError } from "../../src/error.ts";
import { kidHex } from "../../src/identity/registry.ts";
import { tokenReference } from "../../src/identity/token.ts";
import { type OwnerOptions, openOwner, type Query, type Update } from "../../src/owner/index.ts";
import { testLog } from "../support/logs.ts";
import { withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast, gist } from "../support/trails.ts";

/** A real log that counts what it is asked, and can go down or withhold a receipt. */
async function scene(scan: boolean) {
  const who = cast();
  const clock = { shift: 0 };
  const log = await testLog({ bits: 8, now: () => Date.now() + clock.shift });
  const state = { isDown: false, withholds: false, fetched: 0, polls: 0 };
  const up = async <T>(answer: Promise<T>) => {
    if (state.isDown) throw new SelloError("unreachable", "the log is down");
    return answer;
  };
  const api: LogApi = {
    ...log.api,
    checkpoint() {
      state.polls++;
      return up(log.api.checkpoint());
    },
    checkpointCovering: (index) => up(log.api.checkpointCovering(index)),
    tile(tile) {
      if (tile.level === "entries") state.fetched++;
      return up(log.api.tile(tile));
    },
    async lookup(query) {
      const page = await up(log.api.lookup(query));
      state.fetched += page.entries.length;
      return state.withholds
        ? { ...page, records: page.records.slice(1), entries: page.entries.slice(1) }
        : page;
    },
  };
  const ownerStore = join(tempDir(), "store");
  const query = { scan, tokens: scan ? [] : [who.token] };
  const options = { ownerStore, connect: () => api };
  async function post(...actions: string[]) {
    for (const action of actions) await log.api.append([await who.receipt(action)]);
  }
  const read = async (more: Partial<OwnerOptions & Query> = {}) => {
    state.fetched = 0;
    return gist(await who.report(log.policy, { ...options, ...query, ...more }));
  };
  return { ...who, log, clock, state, ownerStore, options, query, post, read };
}

describe.each([
  ["a lookup", false],
  ["a scan", true],
])("%s", (_, scan) => {
  test("fetches only what is new, and keeps neither token nor plaintext", async () => {
    const { post, read, state, ownerStore, token } = await scene(scan);
    await post("secret-a", "secret-b");
    const first = await read();
    expect([await read(), state.fetched]).toEqual([first, 0]);
    await post("secret-c");
    expect(await read()).toEqual({
      ...first,
      actions: ["secret-a", "secret-b", "secret-c"],
      completeness: "proven",
    });
    expect(state.fetched).toBe(1);

    const bytes = readFileSync(join(ownerStore, "data.mdb"), "latin1");
    expect(bytes).toContain("shop-1");
    for (const secret of ["secret-", ...token.split(".")]) expect(bytes).not.toContain(secret);
  });

  test("shows what it verified while the log is down, under today's revocations", async () => {
    const { post, read, state, registry, key, clock } = await scene(scan);
    await post("before");
    const revoked = withRevocation(registry, kidHex(key.kid), Date.now() + 10_000);
    clock.shift = 20_000;
    await post("after");
    expect((await read()).actions).toEqual(["before", "after"]);
    expect(await read({ registry: revoked })).toMatchObject({
      actions: ["before"],
      rejected: ["key-revoked"],
    });
    state.isDown = true;
    expect(await read()).toEqual({
      verdict: "found",
      actions: ["before"],
      rejected: ["key-revoked"],
      findings: ["unreachable"],
      completeness: "unknown",
    });
  });

  test("can share its store with other runs", async () => {
    const { post, read, state } = await scene(scan);
    const actions = ["a", "b", "c", "d"];
    for (const action of actions) await Promise.all([read(), post(action), read(), read()]);
    expect(await read()).toMatchObject({ verdict: "verified", actions });
    state.isDown = true;
    expect((await read()).actions).toEqual(actions);
  });

  test("follows a log through an outage, telling each thing once, and idles cheaply", async () => {
    const { post, state, options, query, log, owner, registry } = await scene(scan);
    await post("a");
    const follower = await openOwner({
      ...options,
      policy: log.policy,
      ownerKey: [owner],
      registry,
      pollMs: 5,
    });
    const stop = new AbortController();
    const updates: Update[] = [];
    const following = (async () => {
      for await (const update of follower.follow(query, stop.signal)) updates.push(update);
    })();
    onTestFinished(async () => {
      stop.abort();
      await following;
      await follower.close();
    });
    const until = (look: () => unknown) => expect.poll(look, { timeout: 30_000 });
    await until(() => updates.length).toBeGreaterThan(0);
    const { fetched, polls } = state;
    await until(() => state.polls).toBeGreaterThan(polls + 3);
    expect(state.fetched).toBe(fetched);

    state.isDown = true;
    await until(() => updates.at(-1)?.report.verdict).toBe("unchecked");
    await post("b");
    state.isDown = false;
    await until(() => updates.at(-1)?.report.events.length).toBe(2);
    expect(updates.at(-1)?.report.verdict).toBe("verified");
    expect(updates.flatMap(({ news }) => news.events.map(({ actionType }) => actionType))).toEqual([
      "a",
      "b",
    ]);
    expect(updates.flatMap(({ news }) => news.findings.map(({ code }) => code))).toEqual(["unreachable"]);
  });
});

test("an answer that left a receipt out is not saved as progress", async () => {
  const { post, read, state } = await scene(false);
  await post("a");
  await read();
  await post("b", "c");
  state.withholds = true;
  for (let run = 0; run < 2; run++)
    expect(await read()).toMatchObject({ actions: ["a", "c"], findings: ["receipt-withheld"] });
  state.withholds = false;
  expect(await read()).toMatchObject({ verdict: "verified", actions: ["a", "b", "c"] });
});

test("a flood does not fill the store, and hides nothing on a later run", async () => {
  const { post, read, log, sealer, ownerStore } = await scene(false);
  await post("first");
  await read();
  const junk = sealer({ key: signingKey("nobody") });
  await log.api.append(await Promise.all(Array.from({ length: 200 }, () => junk(new Uint8Array(15_000)))));
  await post("last");
  for (let run = 0; run < 2; run++) expect((await read()).actions).toEqual(["first", "last"]);
  expect(statSync(join(ownerStore, "data.mdb")).size).toBeLessThan(1_000_000);
});

test("a long run saves as it goes, so one that is cut off does not begin again", async () => {
  const { log, receipt, issue, options, state, report } = await scene(false);
  const tokens = Array.from({ length: 40 }, () => issue());
  const fields = { padding: "x".repeat(15_000) };
  for (const token of tokens) {
    const route = { tokenReference: tokenReference(token) };
    await log.api.append(
      await Promise.all(Array.from({ length: 20 }, (_, i) => receipt(`${i}`, { route, fields }))),
    );
  }
  function onProgress(done: number) {
    if (done === tokens.length) throw new Error("cut off");
  }
  await expect(report(log.policy, { ...options, tokens, onProgress })).rejects.toThrow("cut off");

  state.fetched = 0;
  const { verdict, events } = await report(log.policy, { ...options, tokens });
  expect([verdict, events.length]).toEqual(["verified", 800]);
  expect(state.fetched).toBeLessThan(600);
});
